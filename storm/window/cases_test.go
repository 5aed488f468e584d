package window

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

// A recording is a run of Apache Storm. The file's "about" explains the fields.
type recording struct {
	Name, Time    string
	Length, Slide struct{ Count, MS int }
	Steps         []step
	Windows       []delivery
	Late          []string
}

type step struct {
	ID                       string
	TS, At, Timer, Watermark int64
	End                      bool
}

type delivery struct {
	Step              int
	Start, End        int64
	All, New, Expired []string
	AlsoExpired       []string `json:"also_expired"`
}

func (r recording) shape() Shape {
	length, slide := time.Duration(r.Length.MS)*time.Millisecond, time.Duration(r.Slide.MS)*time.Millisecond
	tuples := Tuples(cmp.Or(r.Slide.Count, 1))
	switch {
	case length > 0 && slide > 0:
		return Sliding(length, slide)
	case length > 0:
		return Sliding(length, tuples)
	case slide > 0:
		return Sliding(Tuples(r.Length.Count), slide)
	}
	return Sliding(Tuples(r.Length.Count), tuples)
}

// recordedClock replays the watermarks that Storm's timer happened to set, which a real clock would not wait for.
type recordedClock struct {
	task *storm.Task
	mark int64
}

func (c *recordedClock) Process(s step, out *storm.Out[stamped[string]]) error {
	switch {
	case s.ID == "":
		c.mark = s.Watermark
		operator.SetWatermark(c.task, time.UnixMilli(c.mark))
	case s.TS < c.mark:
		out.Emit(stamped[string]{s.ID, beginning})
	default:
		out.Emit(stamped[string]{s.ID, time.UnixMilli(s.TS).UnixNano()})
	}
	return nil
}

// replay is a recording's steps, and what they bring about here.
type replay struct {
	recording
	queue stormtest.Queue[step]

	mu         sync.Mutex
	step       int
	windows    []delivery
	aggregates [][]string
	late       []string
}

func (r *replay) note(change func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	return nil
}

func (r *replay) build(t *storm.Topology) error {
	steps := storm.AddSpout(t, "steps", r.queue.Open).Global()
	timed := Timed[string]{topology: t}
	if r.Time == "event" {
		open := func(task *storm.Task) (*recordedClock, error) { return &recordedClock{task: task}, nil }
		timed.stamped = append(timed.stamped, storm.AddBolt(steps, "clock", open))
	} else {
		timed = ProcessingTime(storm.AddFunc(steps, "ids", func(s step, out *storm.Out[string]) error {
			out.Emit(s.ID)
			return nil
		}))
	}
	late := AddFunc(timed.Global(), "window", r.shape(), func(w Window[NoKey, string], _ *storm.Out[int]) error {
		d := delivery{All: w.All(), New: w.New(), Expired: w.Expired()}
		if r.Time == "event" {
			if d.End = w.End.UnixMilli(); !w.Start.IsZero() {
				d.Start = w.Start.UnixMilli()
			}
		}
		return r.note(func() { d.Step = r.step; r.windows = append(r.windows, d) })
	}).Late()
	storm.AddSinkFunc(late.Global(), "late", func(id string) error { return r.note(func() { r.late = append(r.late, id) }) })

	ids := Aggregate(timed.Global(), "aggregate", r.shape(),
		func(ids *[]string, id string) { *ids = append(*ids, id) },
		func(ids *[]string, more []string) { *ids = append(*ids, more...) })
	storm.AddSinkFunc(ids.Global(), "aggregates", func(ids Result[NoKey, []string]) error {
		return r.note(func() { r.aggregates = append(r.aggregates, ids.Value) })
	})
	return nil
}

func (r *replay) script(c *stormtest.Cluster) {
	// Storm's timers count from the start of the task, and ours from 1970.
	start := time.Now().Truncate(time.Minute)
	for i, s := range r.Steps {
		_ = r.note(func() { r.step = i })
		c.Advance(max(time.Until(start.Add(time.Duration(s.At+s.Timer)*time.Millisecond)), 0))
		switch {
		case s.End:
			r.queue.End()
			c.Finish()
		case s.Timer == 0:
			r.queue.Send(s)
		}
		c.Advance(20 * time.Millisecond)
	}
	_ = r.note(func() { r.step = len(r.Steps) })
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func TestRecordedCases(t *testing.T) {
	text, err := os.ReadFile("testdata/window-cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []recording }
	if err := json.Unmarshal(text, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("%d cases: %v", len(file.Cases), err)
	}
	for _, want := range file.Cases {
		t.Run(want.Name, func(t *testing.T) {
			got := &replay{recording: want}
			stormtest.Drive(t, got.build, got.script)
			if !slices.Equal(got.late, want.Late) {
				t.Errorf("late: got %v, want %v", got.late, want.Late)
			}
			if len(got.windows) != len(want.Windows) || len(got.aggregates) != len(want.Windows) {
				t.Fatalf("got %v\naggregates %v\nwant %v", got.windows, got.aggregates, want.Windows)
			}
			var previous []string
			for i, w := range want.Windows {
				// Of the tuples that left during an empty window, those that the bolt has seen must be reported.
				seen := slices.DeleteFunc(w.AlsoExpired, func(id string) bool { return !slices.Contains(previous, id) })
				g := got.windows[i]
				if g.Step != w.Step || g.Start != w.Start || g.End != w.End || !slices.Equal(g.All, w.All) ||
					!slices.Equal(g.New, w.New) || !slices.Equal(g.Expired, append(seen, w.Expired...)) {
					t.Errorf("window %d: got %v, want %v", i, g, w)
				}
				if !slices.Equal(sorted(got.aggregates[i]), sorted(w.All)) {
					t.Errorf("aggregate %d: got %v, want %v", i, got.aggregates[i], w.All)
				}
				previous = w.All
			}
		})
	}
}
