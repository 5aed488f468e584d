package storm_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

// shelf runs commands such as "put a 1" on its state, and emits what they find.
type shelf struct {
	lists  storm.State[string, []string]
	nested struct{ brief storm.State[string, string] }
	timers storm.Timers[string]
}

type command struct{ Verb, Key, Value string }

func newShelf(*storm.Task) (*shelf, error) {
	s := new(shelf)
	s.nested.brief.ExpireAfter(time.Minute)
	return s, nil
}

func (s *shelf) Process(c command, out *storm.Out[string]) error {
	switch c.Verb {
	case "add":
		list := s.lists.Ref(c.Key)
		*list = append(*list, c.Value)
	case "overwrite":
		list, _ := s.lists.Get(c.Key)
		list[0] = c.Value
	case "delete":
		s.lists.Delete(c.Key)
	case "jot":
		s.nested.brief.Put(c.Key, c.Value)
	case "remind":
		after, _ := time.ParseDuration(c.Value)
		s.timers.Set(c.Key, time.Now().Add(after))
	case "cancel":
		s.timers.Cancel(c.Key)
	case "show":
		list, _ := s.lists.Get(c.Key)
		note, _ := s.nested.brief.Get(c.Key)
		out.Emit(fmt.Sprint(c.Key, list, note))
	case "share":
		s.lists.Put("shared", nil)
	}
	return nil
}

func (s *shelf) Alarm(out *storm.Out[string]) error {
	for key, at := range s.timers.Due() {
		s.lists.Put(key+"'s reminder", nil)
		out.Emit(fmt.Sprint(key, " is due, ", time.Since(at), " ago"))
	}
	return nil
}

// onShelf runs a script, whose lines are commands or say to wait or to rescale, and returns what was emitted.
func onShelf(t *testing.T, script string) (string, stormtest.Report) {
	var commands stormtest.Queue[command]
	var got *stormtest.Collected[string]
	report := stormtest.Drive(t, func(topology *storm.Topology) error {
		in := storm.AddSpout(topology, "commands", commands.Open)
		got = stormtest.Collect(storm.AddBolt(in.Fields("Key"), "shelf", newShelf).Global(), "out")
		stormtest.Collect(storm.DeadLetters(in).Global(), "dead")
		return nil
	}, func(c *stormtest.Cluster) {
		for line := range strings.SplitSeq(script, ";") {
			words := append(strings.Fields(line), "", "")
			switch wait, _ := time.ParseDuration(words[1]); words[0] {
			case "wait":
				c.Advance(wait)
			case "rescale":
				c.Advance(2 * time.Second)
				c.Rescale("shelf", len(words[1]))
			default:
				commands.Send(command{words[0], words[1], words[2]})
				c.Advance(20 * time.Millisecond)
			}
		}
		c.Advance(2 * time.Second)
	})
	return strings.Join(got.Values(), "; "), report
}

func TestState(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"moves with its keys", "add a 1; add b 2; add c 3; rescale |||||; add a 4; delete b; rescale |||; show a; show b; show c", "a[1 4]; b[]; c[3]"},
		{"a change through Get is kept", "add a 1; wait 2s; overwrite a 2; rescale ||; show a", "a[2]"},
		{"expires", "jot a x; jot b y; wait 40s; jot b z; rescale ||; show a; wait 30s; show a; show b", "a[]x; a[]; b[]z"},
		{"timers fire once, on time", "remind a 9s; remind b 5s; remind c 6s; remind a 7s; cancel c; rescale ||||; wait 10s; rescale ||", "b is due, 0s ago; a is due, 0s ago"},
	} {
		got, _ := onShelf(t, c.script)
		equal(t, c.name, got, c.want)
	}
}

func TestOneStateKeyUnderTwoGroupingKeysIsRefused(t *testing.T) {
	_, report := onShelf(t, "share a; share a; share b")
	mentions(t, report["shelf"].Errors, "used under two grouping keys")
	equal(t, "dead letters", report["dead"].Executed, 1)
}

type (
	before struct{ Count int32 }
	after  struct {
		Note  string
		Count int64
	}
	retyped struct{ Count string }
)

// keep stores something of type S under each number, and emits what was there.
func keep[S any](name string, numbers []int, v S, got **stormtest.Collected[S]) func(*storm.Topology) error {
	return func(topology *storm.Topology) error {
		in := storm.By(stormtest.Feed(topology, "numbers", numbers...), func(n int) int { return n })
		*got = stormtest.Collect(storm.AddKeyed(in, name, func(k *storm.Key[int, S], _ int, out *storm.Out[S]) error {
			old, _ := k.Get()
			k.Put(v)
			return pass(old, out)
		}).Global(), "out")
		return nil
	}
}

func TestANewProgramReadsOldStateOrRefusesIt(t *testing.T) {
	folder := storm.WithSetting("topology.state.dir", t.TempDir())
	equal(t, "the first run", storm.Run(t.Context(), keep("keep", []int{1}, before{7}, new(*stormtest.Collected[before])), folder), nil)

	for want, build := range map[string]func(*storm.Topology) error{
		"Count": keep("keep", []int{1, 1}, retyped{}, new(*stormtest.Collected[retyped])),
		"keep":  keep("renamed", []int{1, 1}, before{}, new(*stormtest.Collected[before])),
	} {
		if err := storm.Run(t.Context(), build, folder, quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to mention %s", err, want)
		}
	}

	var got *stormtest.Collected[after]
	equal(t, "the last run", storm.Run(t.Context(), keep("keep", []int{1, 1}, after{}, &got), folder), nil)
	same(t, "what it found", got.Values(), []after{{Count: 7}})
}

// mark is a number of seconds for one of two tasks to take as its watermark, or 0 for it to go idle.
type mark struct{ Task, Seconds int }

func setMark(task *storm.Task, m mark, out *storm.Out[int]) error {
	switch {
	case m.Task != task.Index:
	case m.Seconds == 0:
		operator.SetIdle(task)
	default:
		out.Emit(m.Seconds)
		operator.SetWatermark(task, time.Unix(int64(m.Seconds), 0))
	}
	return nil
}

// echo emits each number when the watermark is 5 s past it.
type echo struct{ timers storm.EventTimers[int] }

func (e *echo) Process(n int, _ *storm.Out[int]) error {
	e.timers.Set(n, time.Unix(int64(n+5), 0))
	return nil
}

func (e *echo) Alarm(out *storm.Out[int]) error {
	for n := range e.timers.Due() {
		out.Emit(n)
	}
	return nil
}

func TestTheWatermarkIsTheLeastOfTheActiveSenders(t *testing.T) {
	for executors := 1; executors <= 2; executors++ {
		var marks stormtest.Queue[mark]
		var got *stormtest.Collected[int]
		stormtest.Drive(t, func(topology *storm.Topology) error {
			marked := withTask(storm.AddSpout(topology, "marks", marks.Open).All(), "mark", setMark, storm.Parallelism(executors), storm.Tasks(2))
			got = stormtest.Collect(storm.AddBolt(marked.Global(), "echo", zero[echo]).Global(), "out")
			return nil
		}, func(c *stormtest.Cluster) {
			for _, step := range []struct {
				mark mark
				want string
			}{
				{mark{0, 10}, "[]"}, {mark{0, 30}, "[]"}, {mark{1, 14}, "[]"}, {mark{1, 15}, "[10]"}, {mark{1, 0}, "[10 14 15]"},
			} {
				marks.Send(step.mark)
				c.Advance(2 * time.Second)
				equal(t, fmt.Sprint("after ", step.mark), fmt.Sprint(got.Values()), step.want)
			}
			marks.End()
			c.Finish()
			same(t, "at the end", got.Values(), []int{10, 14, 15, 30})
		})
	}
}
