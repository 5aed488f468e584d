package window_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/window"
)

// event has its time in seconds since 1970.
type event struct {
	Key       string
	At        int64
	Partition int
	ID        int
}

func (e event) time() time.Time { return time.Unix(e.At, 0) }
func (e event) key() string     { return e.Key }
func (e event) partition() int  { return e.Partition }

// at makes events with the key "k".
func at(times ...int64) []event {
	events := make([]event, len(times))
	for i, t := range times {
		events[i] = event{Key: "k", At: t}
	}
	return events
}

func times(events []event) (times []int64) {
	for _, e := range events {
		times = append(times, e.At)
	}
	return times
}

type count = window.Result[string, int64]

// spell writes each count as END:COUNT.
func spell(counts []count) (spelled []string) {
	for _, c := range counts {
		spelled = append(spelled, fmt.Sprintf("%d:%d", c.End.Unix(), c.Value))
	}
	return spelled
}

func expect[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// paced is a spout with a position, which emits its events a pause apart.
type paced struct {
	index, position int
	events          []event
	pause           time.Duration
	due             time.Time
}

func pace(t *storm.Topology, name string, pause time.Duration, events []event) storm.Stream[event] {
	return storm.AddSpout(t, name, func(*storm.Task) (*paced, error) { return &paced{events: events, pause: pause}, nil })
}

func (p *paced) Next(out *storm.SpoutOut[event]) error {
	if time.Now().Before(p.due) {
		return nil
	}
	if p.position == len(p.events) {
		return storm.ErrEndOfInput
	}
	out.Emit(p.events[p.position])
	p.position++
	p.due = time.Now().Add(p.pause)
	return nil
}

func (p *paced) Prepare(storm.Epoch) ([]byte, error) { return json.Marshal(p.position) }

func (p *paced) Restore(r storm.Restored) error {
	if p.position = 0; len(r.Saved) == 0 {
		return nil
	}
	return json.Unmarshal(r.Saved[p.index], &p.position)
}
