package storm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

// diary is a spout that notes its calls, and a run of equal ones once.
type diary struct {
	mu    sync.Mutex
	calls []string
}

func (d *diary) note(call string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.calls); n == 0 || d.calls[n-1] != call {
		d.calls = append(d.calls, call)
	}
	return nil
}

func (d *diary) Next(*storm.SpoutOut[int]) error { return d.note("next") }
func (d *diary) Activate() error                 { return d.note("activate") }
func (d *diary) Deactivate() error               { return d.note("deactivate") }
func (d *diary) Close() error                    { return d.note("close") }

func TestASpoutsLife(t *testing.T) {
	var d diary
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddSpout(topology, "diary", func(*storm.Task) (*diary, error) { return &d, d.note("open") })
		return nil
	}, func(c *stormtest.Cluster) {
		for _, step := range []func(){c.Deactivate, c.Activate, c.Drain} {
			c.Advance(time.Second)
			step()
		}
	})
	equal(t, "calls", strings.Join(d.calls, " "), "open activate next deactivate activate next deactivate close")
}

func TestTicksGoOnWhileInactive(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var ticks *stormtest.Collected[int]
		stormtest.Drive(t, func(topology *storm.Topology) error {
			start := time.Now()
			clock := storm.AddBolt(endless(topology, "numbers").Shuffle(), "clock", script[int, int]{
				process: func(*storm.Task, int, *storm.Out[int]) error { return sleeper(10 * time.Millisecond)(0) },
				tick:    func(out *storm.Out[int]) error { return pass(int(time.Since(start).Seconds()), out) },
			}.open, storm.Tasks(2), storm.TickEvery(2*time.Second))
			ticks = stormtest.Collect(clock.Global(), "ticks")
			return nil
		}, func(c *stormtest.Cluster) {
			c.Advance(3 * time.Second)
			c.Deactivate()
			c.Advance(4 * time.Second)
		}, placement)
		same(t, "seconds", ticks.Values(), []int{2, 2, 4, 4, 6, 6})
	})
}

// sorter is a spout with two streams.
type sorter struct {
	n      int
	evens  storm.SpoutOut[int]
	labels storm.SpoutOut[string]
}

func (s *sorter) Next() error {
	if s.n++; s.n > 100 {
		return storm.ErrEndOfInput
	}
	if s.n%2 == 0 {
		s.evens.Emit(s.n)
	} else {
		s.labels.Emit(fmt.Sprint("#", s.n))
	}
	return nil
}

// summary is a bolt with two inputs and two outputs.
type summary struct {
	sum, letters int
	sums         storm.Out[int]
	notes        storm.Out[string]
}

func (s *summary) Number(n int) error       { s.sum += n; return nil }
func (s *summary) Label(label string) error { s.letters += len(label); return nil }

func (s *summary) Finish() error {
	s.sums.Emit(s.sum)
	s.notes.Emit(fmt.Sprint(s.letters, " letters"))
	return nil
}

func zero[T any](*storm.Task) (*T, error) { return new(T), nil }

func TestSeveralInputsAndOutputs(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var sums *stormtest.Collected[int]
		var notes *stormtest.Collected[string]
		report := stormtest.Run(t, func(topology *storm.Topology) error {
			source := storm.AddSpoutNode(topology, "sorter", zero[sorter], storm.Parallelism(2), storm.Tasks(3))
			node := storm.AddNode(topology, "summary", zero[summary])
			storm.On(node, storm.SpoutOutput(source, "evens", func(s *sorter) *storm.SpoutOut[int] { return &s.evens }).Global(), (*summary).Number)
			storm.On(node, storm.SpoutOutput(source, "labels", func(s *sorter) *storm.SpoutOut[string] { return &s.labels }).Shuffle(), (*summary).Label)
			sums = stormtest.Collect(storm.Output(node, "sums", func(s *summary) *storm.Out[int] { return &s.sums }).Global(), "sums")
			notes = stormtest.Collect(storm.Output(node, "notes", func(s *summary) *storm.Out[string] { return &s.notes }).Global(), "notes")
			return nil
		}, placement)
		same(t, "sums", sums.Values(), []int{3 * 2550})
		same(t, "notes", notes.Values(), []string{"435 letters"})
		equal(t, "acked", report["sorter"].Acked, 300)
	})
}

func TestTasksKnowTheirPlaceAndSettings(t *testing.T) {
	var got *stormtest.Collected[string]
	stormtest.Run(t, func(topology *storm.Topology) error {
		topology.Config.Set("a", "code")
		topology.Config.Set("b", "code")
		topology.Config.Set("c", "code")
		described := withTask(stormtest.Feed(topology, "feed", 0).All(), "who", func(task *storm.Task, _ int, out *storm.Out[string]) error {
			c := task.Config
			return pass(fmt.Sprintf("%d: %d of %d, %s %s %s", task.ID, task.Index, task.Count, c.String("a"), c.String("b"), c.String("c")), out)
		}, storm.Parallelism(8), storm.Set("c", "component"))
		got = stormtest.Collect(described.Global(), "got")
		return nil
	}, storm.WithSetting("b", "flag"), storm.WithSetting("c", "flag"), storm.WithSetting("topology.max.task.parallelism", 2))
	same(t, "tasks", sorted(got.Values()), []string{"3: 0 of 2, code flag component", "4: 1 of 2, code flag component"})
}

func TestAnErrorFromNextIsRetriedWithBackoff(t *testing.T) {
	var calls []time.Duration
	report := stormtest.Run(t, func(topology *storm.Topology) error {
		start := time.Now()
		addSpout(topology, "flaky", func(*storm.SpoutOut[int]) error {
			if calls = append(calls, time.Since(start).Round(10*time.Millisecond)); len(calls) < 4 {
				return errBad
			}
			return storm.ErrEndOfInput
		})
		return nil
	})
	equal(t, "calls", fmt.Sprint(calls), "[0s 50ms 150ms 350ms]")
	mentions(t, report["flaky"].Errors, "bad")
}

var quiet = storm.WithLogger(slog.New(slog.DiscardHandler))

func TestRunSaysWhyItStopped(t *testing.T) {
	for want, build := range map[string]func(*storm.Topology){
		`spout "s" has halted: bad`: func(t *storm.Topology) {
			addSpout(t, "s", func(*storm.SpoutOut[int]) error { return storm.Final(errBad) })
		},
		`bolt "b" has halted: bad`: func(t *storm.Topology) {
			storm.AddBolt(stormtest.Feed[int](t, "s").Global(), "b", script[int, int]{finish: func(*storm.Out[int]) error { return errBad }}.open)
		},
		`spout "s" cannot open: bad [hidden]`: func(t *storm.Topology) {
			t.Config.Set("password", "hunter22")
			storm.AddSpout(t, "s", func(*storm.Task) (*diary, error) { return nil, errors.New("bad hunter22") })
		},
		`spout "s" cannot open: context canceled`: func(t *storm.Topology) {
			storm.AddSpout(t, "s", func(*storm.Task) (*diary, error) { return nil, context.Canceled })
		},
		`spout "s" cannot open: n `: func(t *storm.Topology) {
			storm.AddSpout(t, "s", func(t *storm.Task) (*witness, error) { return &witness{count: t.Config.Int("n", 1)}, nil }, storm.Set("n", "many"))
		},
		`spout "s" cannot open: each of its outputs needs a field`: func(t *storm.Topology) {
			storm.SpoutOutput(storm.AddSpoutNode(t, "s", zero[sorter]), "evens", func(*sorter) *storm.SpoutOut[int] { return new(storm.SpoutOut[int]) })
		},
	} {
		err := storm.Run(t.Context(), func(t *storm.Topology) error { build(t); return nil }, quiet)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRunDrainsWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	emitted, received := 0, 0
	err := storm.Run(ctx, func(topology *storm.Topology) error {
		numbers := addSpout(topology, "numbers", func(out *storm.SpoutOut[int]) error {
			emitted++
			out.EmitUntracked(emitted)
			return nil
		})
		storm.AddSinkFunc(numbers.Global(), "sink", func(int) error {
			if received++; received == 100_000 {
				cancel()
			}
			return nil
		})
		return nil
	})
	if err != nil || received != emitted {
		t.Errorf("%d tuples were emitted and %d received: %v", emitted, received, err)
	}
}

func TestDebugLogsEveryStep(t *testing.T) {
	var log bytes.Buffer
	err := storm.Run(t.Context(), func(topology *storm.Topology) error {
		stormtest.Collect(stormtest.Feed(topology, "feed", "whale").Global(), "sink")
		return nil
	}, storm.WithSetting("topology.debug", true), storm.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	equal(t, "error", err, nil)
	for _, want := range []string{
		"msg=emit component=feed task=1 stream=default tuple=whale", "msg=execute component=sink task=2 stream=default tuple=whale", "msg=ack component=feed",
	} {
		mentions(t, []string{log.String()}, want)
	}
}
