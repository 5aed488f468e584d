"""The multilang workload's split, on the storm.py that Storm ships."""

import storm


class Split(storm.BasicBolt):  # type: ignore[misc]  # storm.py has no annotations
    def process(self, tup: storm.Tuple) -> None:
        for word in tup.values[0].split():
            # storm.emit would wait for the task ids of each word.
            message = {"command": "emit", "tuple": [word, 0], "anchors": [tup.id], "need_task_ids": False}
            storm.sendMsgToParent(message)


Split().run()
