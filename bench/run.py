#!/usr/bin/env python3
"""Runs one workload on a real cluster of one engine, and prints its figures as JSON.

    bench/run.py storm wordcount --text FILE --workers 2 topology.producer.batch.size=500

The cluster runs in a network namespace of its own, with loopback alone.
"""

import argparse
import collections
import contextlib
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engines import ENGINES, Engine, Job


class Tick(NamedTuple):
    """One line of a meter: see peers/common/Meter.java."""

    pid: int
    time: float
    done: int
    failed: int
    latencies: dict[int, int]


def ticks(folder: Path, since: float = 0, until: float = math.inf) -> Iterator[Tick]:
    for file in (folder / "meter").iterdir():
        for line in file.read_text().split("\n")[:-1]:
            millis, done, failed, *buckets = line.split()
            if since < int(millis) / 1000 <= until:
                latencies = {int(bucket): int(n) for bucket, n in (b.split(":") for b in buckets)}
                yield Tick(int(file.name), int(millis) / 1000, int(done), int(failed), latencies)


def percentile_ms(histogram: collections.Counter[int], share: float) -> float:
    left = share * histogram.total()
    for bucket in sorted(histogram):
        left -= histogram[bucket]
        if left <= 0:
            break
    return round(math.exp((bucket + 1) / 32) / 1000, 3)


def resident_mb() -> dict[int, float]:
    """Returns the proportional set size of every process of the cluster, by pid."""
    sizes = {}
    for proc in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            sizes[int(proc.name)] = int((proc / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
    del sizes[os.getpid()]
    return sizes


def measure(engine: Engine, args: argparse.Namespace) -> dict[str, float]:
    engine.start()
    time.sleep(args.settle)
    submitted = time.time()
    engine.submit()
    while not (first := min((t.time for t in ticks(engine.folder) if t.done), default=0)):
        if time.time() > submitted + 60:
            sys.exit("no tuple in 60 s; pass --keep and read the logs")
        time.sleep(0.5)
    time.sleep(args.warm)
    begun = time.time()
    time.sleep(args.seconds)
    window = list(ticks(engine.folder, begun, begun + args.seconds))
    sizes, workers = resident_mb(), sorted({t.pid for t in window})
    result = {
        "per_s": round(sum(t.done for t in window) / args.seconds),
        "failed": sum(t.failed for t in window),
        "submit_s": round(first - submitted, 2),
        "worker_mb": round(sum(sizes[pid] for pid in workers)),
        "cluster_mb": round(sum(sizes.values())),
    }
    if latencies := sum((collections.Counter(t.latencies) for t in window), collections.Counter[int]()):
        result |= {f"p{p}_ms": percentile_ms(latencies, p / 100) for p in (50, 99, 99.9)}
    if args.kill:
        return result | measure_recovery(engine, workers, args.kill)
    engine.check()
    return result


def measure_recovery(engine: Engine, workers: list[int], seconds: float) -> dict[str, float]:
    killed = time.time()
    os.kill(workers[-1], signal.SIGKILL)
    engine.replace_worker()
    time.sleep(seconds)
    after = list(ticks(engine.folder, killed))
    resumed = min((t.time for t in after if t.done and t.pid not in workers), default=0)
    if not resumed:
        sys.exit(f"the killed worker was not replaced in {seconds} s; pass --keep and read the logs")
    replayed = max([resumed, *(t.time for t in after if t.failed)])
    return {"resumed_s": round(resumed - killed, 2), "replayed_s": round(replayed - killed, 2)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engine", choices=list(ENGINES))
    parser.add_argument("workload")
    parser.add_argument("settings", nargs="*", help="the engine's own, as key=value")
    parser.add_argument("--text", type=Path, required=True, help="a file whose lines are the input")
    parser.add_argument("--workers", type=int, default=1, help="worker processes")
    parser.add_argument("--parallelism", type=int, default=1, help="executors for each bolt")
    parser.add_argument("--rate", type=int, default=0, help="lines a second; also measures latency")
    parser.add_argument("--jvm", default="", help="the workers' heap and collector options")
    parser.add_argument("--settle", type=float, default=3, help="seconds between the cluster's start and the submit")
    parser.add_argument("--warm", type=float, default=15, help="seconds before measuring")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--kill", type=float, default=0, help="then kill -9 a worker and watch for this many seconds")
    parser.add_argument("--keep", action="store_true", help="keep the cluster's folder")
    return parser.parse_intermixed_args()


def main() -> None:
    args = parse_arguments()
    if os.getpid() != 1:
        ENGINES[args.engine].build()
        # As pid 1 of its own namespace, this script takes the whole cluster with it when it ends.
        isolated = ["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        os.execvp("unshare", ["unshare", *isolated, sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder = Path(tempfile.mkdtemp(prefix=args.engine))
    for name in "conf", "meter":
        (folder / name).mkdir()
    settings = [*args.settings, f"parallelism={args.parallelism}", f"rate={args.rate}"]
    job = Job(args.workload, args.text.resolve(), args.workers, args.parallelism, args.jvm, settings)
    os.environ.update(METER_DIR=str(folder / "meter"), TEXT=str(job.text))
    try:
        print(json.dumps(measure(ENGINES[args.engine](job, folder), args)))
    finally:
        if args.keep:
            print(folder, file=sys.stderr)
        else:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
