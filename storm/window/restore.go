package window

import (
	"encoding/json"
	"fmt"

	"github.com/stormcell-io/stormcell/storm"
)

const progressVersion = 1

// progress is what a task saves apart from its keys.
type progress struct {
	Version int
	// Layout says what the stored items mean.
	Layout string
	Closed int64
	Late   int64
}

func (e *engine[K, C]) layout() string {
	if e.eventTime {
		return e.rules.String() + " in event time"
	}
	return e.rules.String() + " in processing time"
}

// Prepare saves the drafts and the task's progress.
func (e *engine[K, C]) Prepare(storm.Epoch) ([]byte, error) {
	e.commitDrafts()
	return json.Marshal(progress{Version: progressVersion, Layout: e.layout(), Closed: e.closed, Late: e.late.total})
}

// Restore takes up the progress of the tasks of then, and rebuilds each key's series.
func (e *engine[K, C]) Restore(r storm.Restored) error {
	for index, saved := range r.Saved {
		if err := e.resume(index, saved); err != nil {
			return err
		}
	}
	for key, c := range e.cursors.All() {
		e.tracks[key] = &track[K, C]{series: series{cursor: c}, key: key, engine: e}
	}
	for s, c := range e.cells.All() {
		e.tracks[s.Key].restore(item{c.At, s.ID})
	}
	for _, t := range e.tracks {
		t.restored(&e.rules)
	}
	return nil
}

func (e *engine[K, C]) resume(index int, saved []byte) error {
	if len(saved) == 0 {
		return nil
	}
	var p progress
	if err := json.Unmarshal(saved, &p); err != nil || p.Version != progressVersion {
		return fmt.Errorf("its saved state is not that of windows in format %d: submit with --fresh to start without it", progressVersion)
	}
	if p.Layout != e.layout() {
		return fmt.Errorf("its state holds windows of %s, which cannot become %s: go back to those, or submit with --fresh", p.Layout, e.layout())
	}
	// Any of those tasks may have had keys that are now this one's.
	e.closed = max(e.closed, p.Closed)
	if index%e.task.Count == e.task.Index {
		e.late.total += p.Late
	}
	return nil
}
