package storm_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
	"github.com/stormcell-io/stormcell/storm/store"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

// running is a key's total after a tuple.
type running struct{ Key, Total int }

// tally numbers the tuples of each of 37 keys, slowly. Under exactly-once, no number is repeated or left out.
func tally(numbers storm.Stream[int], hitch func(n int) error, opts ...storm.BoltOption) storm.Stream[running] {
	return storm.AddKeyed(storm.By(numbers, func(n int) int { return n % 37 }), "tally",
		func(k *storm.Key[int, int], n int, out *storm.Out[running]) error {
			time.Sleep(time.Millisecond)
			*k.Ref()++
			out.Emit(running{k.Name, *k.Ref()})
			return hitch(n)
		}, opts...)
}

func smooth(int) error { return nil }

func exactTally(t *testing.T, got []running, numbers []int) {
	t.Helper()
	want, totals := map[running]int{}, map[int]int{}
	for _, n := range numbers {
		totals[n%37]++
		want[running{n % 37, totals[n%37]}] = 1
	}
	seen := map[running]int{}
	for _, r := range got {
		seen[r]++
	}
	if !maps.Equal(seen, want) {
		t.Errorf("got %d totals, of which %d differ; want %d", len(got), len(seen), len(want))
	}
}

// flakyStore can be down, and can lose its reply to a swap.
type flakyStore struct {
	store.Store
	down, deaf    atomic.Bool
	swaps, chunks atomic.Int64
}

func newFlakyStore() *flakyStore { return &flakyStore{Store: stormtest.NewStore()} }

func (s *flakyStore) PutChunk(ctx context.Context, id string, data []byte) error {
	time.Sleep(3 * time.Millisecond)
	if s.down.Load() {
		return errBad
	}
	s.chunks.Add(1)
	return s.Store.PutChunk(ctx, id, data)
}

func (s *flakyStore) SwapRoot(ctx context.Context, old, replacement []byte) error {
	time.Sleep(3 * time.Millisecond)
	if s.down.Load() {
		return errBad
	}
	s.swaps.Add(1)
	err := s.Store.SwapRoot(ctx, old, replacement)
	time.Sleep(3 * time.Millisecond)
	if s.deaf.Swap(false) {
		return errBad
	}
	return err
}

// TestStateIsExactThroughAnyFault varies parallelism, batch size, placement and crash points.
func TestStateIsExactThroughAnyFault(t *testing.T) {
	const records = 1200
	type fault struct {
		After        int // ms
		Kind, Victim string
		Executors    int
	}
	type trial struct {
		Workers, Executors, Tasks, Pending, Interval int
		Faults                                       []fault
	}
	faults := rapid.Custom(func(t *rapid.T) fault {
		return fault{
			After: rapid.IntRange(1, 70).Draw(t, "after"), Executors: rapid.IntRange(1, 7).Draw(t, "executors"),
			Kind:   rapid.SampledFrom([]string{"restart", "cut", "rescale", "error", "outage", "lost reply"}).Draw(t, "kind"),
			Victim: rapid.SampledFrom([]string{"numbers", "pass", "tally", "out"}).Draw(t, "victim"),
		}
	})
	trials := rapid.Custom(func(t *rapid.T) trial {
		return trial{
			Workers: rapid.IntRange(1, 6).Draw(t, "workers"), Executors: rapid.IntRange(1, 3).Draw(t, "executors"),
			Tasks: rapid.IntRange(3, 5).Draw(t, "tasks"), Pending: rapid.SampledFrom([]int{0, 9, 200}).Draw(t, "pending"),
			Interval: rapid.SampledFrom([]int{10, 40, 1000}).Draw(t, "interval"), Faults: rapid.SliceOfN(faults, 4, 14).Draw(t, "faults"),
		}
	})
	for seed := range 60 {
		trial := trials.Example(seed)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Logf("%+v", trial)
			var got *stormtest.Collected[running]
			var failNext atomic.Bool
			flaky := newFlakyStore()
			stormtest.Drive(t, func(topology *storm.Topology) error {
				topology.Config.Set("topology.state.checkpoint.interval.ms", trial.Interval)
				topology.Config.Set("topology.max.spout.pending", trial.Pending)
				spread := []storm.BoltOption{storm.Parallelism(trial.Executors), storm.Tasks(trial.Tasks)}
				passed := storm.AddFunc(stormtest.Feed(topology, "numbers", upTo(records)...).Shuffle(), "pass", pass, spread...)
				got = stormtest.Collect(tally(passed, func(int) error {
					if failNext.Swap(false) {
						return storm.Outage(errBad)
					}
					return nil
				}, spread...).Shuffle(), "out", spread...)
				return nil
			}, func(c *stormtest.Cluster) {
				for _, f := range trial.Faults {
					time.Sleep(time.Duration(f.After) * time.Millisecond)
					flaky.down.Store(f.Kind == "outage")
					switch f.Kind {
					case "restart":
						c.Restart(f.Victim)
					case "cut":
						c.Cut(f.Victim, "tally")
					case "rescale":
						c.Rescale("tally", f.Executors)
					case "error":
						failNext.Store(true)
					case "lost reply":
						flaky.deaf.Store(true)
					}
				}
				flaky.down.Store(false)
				c.Finish()
			}, stormtest.Workers(trial.Workers), stormtest.Store(flaky))
			exactTally(t, got.Values(), upTo(records))
		})
	}
}

func TestAnOutageOfTheStoreOnlyDelaysCommits(t *testing.T) {
	var got *stormtest.Collected[running]
	flaky := newFlakyStore()
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.Config.Set("topology.max.spout.pending", 4000)
		got = stormtest.Collect(tally(stormtest.Feed(topology, "numbers", upTo(9000)...), smooth).Global(), "out")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(1500 * time.Millisecond)
		flaky.down.Store(true)
		committed := len(got.Values())
		c.Advance(10 * time.Minute)
		equal(t, "tuples run by the time it pauses", c.Report()["tally"].Executed, committed+4000)
		equal(t, "tuples committed", len(got.Values()), committed)
		mentions(t, c.Report()["tally"].Notes, "waiting for the state store")
		mentions(t, []string{c.Checkpoints().Waiting}, "to save epoch")
		flaky.down.Store(false)
		c.Finish()
		equal(t, "rollbacks", c.Checkpoints().Rollbacks, 0)
	}, stormtest.Store(flaky))
	exactTally(t, got.Values(), upTo(9000))
}

func TestOnlyWhatHasChangedIsWritten(t *testing.T) {
	const keys = 20_000
	var numbers stormtest.Queue[int]
	flaky := newFlakyStore()
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddKeyed(storm.By(storm.AddSpout(topology, "numbers", numbers.Open), func(n int) string { return fmt.Sprint("user-", n) }), "count",
			func(k *storm.Key[string, int], _ int, _ *storm.Out[int]) error {
				*k.Ref()++
				return nil
			}, storm.Parallelism(2))
		return nil
	}, func(c *stormtest.Cluster) {
		numbers.Send(upTo(keys)...)
		c.Advance(1500 * time.Millisecond)
		for range 40 {
			numbers.Send(upTo(keys / 100)...)
			c.Advance(time.Second)
			if last := c.Checkpoints(); last.WrittenBytes == 0 || last.WrittenBytes > last.TotalBytes/20 {
				t.Fatalf("after changing 1%% of the keys: %+v", last)
			}
		}
		writes, commits := flaky.swaps.Load()+flaky.chunks.Load(), c.Checkpoints().Commits
		c.Advance(time.Minute)
		equal(t, "writes while idle", flaky.swaps.Load()+flaky.chunks.Load(), writes)
		equal(t, "commits while idle", c.Checkpoints().Commits, commits+60)

		for range 2 * 8 {
			numbers.Send(upTo(keys)...)
			c.Advance(time.Second)
		}
		if chunks, _ := flaky.ListChunks(t.Context()); len(chunks) > 30 {
			t.Errorf("%d chunks are left of %d, most of them outdated", len(chunks), flaky.chunks.Load())
		}
	}, stormtest.Store(flaky))
}

func TestDrainCommitsAndALaterRunResumes(t *testing.T) {
	kept := stormtest.NewStore()
	var all []running
	run := func(script func(*stormtest.Cluster), executors int) stormtest.Report {
		var got *stormtest.Collected[running]
		report := stormtest.Drive(t, func(topology *storm.Topology) error {
			got = stormtest.Collect(tally(stormtest.Feed(topology, "numbers", upTo(3000)...), smooth, storm.Parallelism(executors)).Global(), "out")
			return nil
		}, script, stormtest.Store(kept))
		all = append(all, got.Values()...)
		return report
	}
	first := run(func(c *stormtest.Cluster) {
		c.Advance(200 * time.Millisecond)
		c.Drain()
	}, 2)
	equal(t, "totals committed by the drain", len(all), first["numbers"].Emitted)
	run((*stormtest.Cluster).Finish, 5)
	exactTally(t, all, upTo(3000))
}

func TestFinishHappensOnce(t *testing.T) {
	var got *stormtest.Collected[int]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		last := storm.AddBolt(stormtest.Feed(topology, "numbers", 1, 2).Global(), "last", script[int, int]{
			process: func(*storm.Task, int, *storm.Out[int]) error { return nil },
			finish:  func(out *storm.Out[int]) error { return pass(7, out) },
		}.open)
		got = stormtest.Collect(last.Global(), "out")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Finish()
		c.Restart("last")
		c.Advance(5 * time.Second)
		c.Finish()
	})
	same(t, "emitted by Finish", got.Values(), []int{7})
}

// lateWitness starts after a second and a half.
type lateWitness struct{ *witness }

func (w *lateWitness) Next(out *storm.SpoutOut[int]) error {
	if time.Since(w.started) < 1500*time.Millisecond {
		return nil
	}
	return w.witness.Next(out)
}

func TestASpoutWithoutAPositionIsAtLeastOnce(t *testing.T) {
	w, safe := &witness{count: 3}, &witness{count: 1}
	var plain *stormtest.Collected[int]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		topology.Config.Set("topology.state.checkpoint.interval.ms", 2000)
		stormtest.Collect(storm.AddSpout(topology, "witness", w.open, storm.MaxPending(100)).Global(), "out")
		stormtest.Collect(storm.AddSpout(topology, "safe", func(t *storm.Task) (*lateWitness, error) {
			_, err := safe.open(t)
			return &lateWitness{safe}, err
		}).Global(), "safe-out")
		n := 0
		plain = stormtest.Collect(addSpout(topology, "plain", func(out *storm.SpoutOut[int]) error {
			if n < 50 {
				out.Emit(n)
				n++
			}
			return nil
		}).Global(), "plain-out")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(time.Second)
		c.Cut("witness", "out")
		c.Advance(5 * time.Second)
	})
	lost := " at 1s: " + storm.ErrLost.Error()
	same(t, "the spout heard", w.heard, []string{"0" + lost, "1" + lost, "2" + lost})
	same(t, "a spout that emitted after the rollback heard", safe.heard, []string{"0 at 3s: ack"})
	same(t, "records sent again", plain.Values(), upTo(50))
}

func TestAFailureWithNoEffectIsRetriedInPlace(t *testing.T) {
	var got *stormtest.Collected[int]
	var dead *stormtest.Collected[storm.DeadLetter[int]]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		start := time.Now()
		passed := storm.AddFunc(stormtest.Feed(topology, "numbers", upTo(6)...).Global(), "pass", pass)
		got = stormtest.Collect(storm.AddFunc(passed.Global(), "check", func(n int, out *storm.Out[int]) error {
			switch {
			case n == 1:
				return errBad
			case n == 2:
				return storm.Final(errBad)
			case n == 4 && time.Since(start) < time.Minute:
				return storm.Outage(errBad)
			}
			return pass(n, out)
		}).Global(), "out")
		dead = stormtest.Collect(storm.DeadLetters(passed).Global(), "dead")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Finish()
		equal(t, "rollbacks", c.Checkpoints().Rollbacks, 0)
	})
	same(t, "passed", got.Values(), []int{0, 3, 4, 5})
	same(t, "dead letters", dead.Values(), []storm.DeadLetter[int]{
		{Record: 1, Attempts: 5, Component: "check", Cause: "bad"}, {Record: 2, Attempts: 1, Component: "check", Cause: "bad"},
	})
}

func TestAFailureAfterAnEffectRollsBackAndIsBuried(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var got *stormtest.Collected[running]
		var dead *stormtest.Collected[storm.DeadLetter[int]]
		stormtest.Run(t, func(topology *storm.Topology) error {
			topology.Config.Set("topology.state.checkpoint.interval.ms", 50)
			numbers := stormtest.Feed(topology, "numbers", upTo(500)...)
			got = stormtest.Collect(tally(numbers, failOn(333), storm.Parallelism(2)).Global(), "out")
			dead = stormtest.Collect(storm.DeadLetters(numbers).Global(), "dead")
			return nil
		}, placement)
		exactTally(t, got.Values(), slices.Delete(upTo(500), 333, 334))
		same(t, "dead letters", dead.Values(), []storm.DeadLetter[int]{{Record: 333, Attempts: 5, Component: "tally", Cause: "bad"}})
	})
}

func TestWithNowhereToBuryATupleTheTopologyHalts(t *testing.T) {
	for name, build := range map[string]func(storm.Stream[int]){
		"after an effect": func(s storm.Stream[int]) { tally(s, failOn(3)) },
		"with none":       func(s storm.Stream[int]) { storm.AddSinkFunc(s.Global(), "tally", failOn(3)) },
		"held": func(s storm.Stream[int]) {
			withTask(s.Global(), "tally", func(task *storm.Task, n int, _ *storm.Out[int]) error {
				if n == 3 {
					go task.Hold().Fail(errBad)
				}
				return nil
			})
		},
	} {
		err := storm.Run(t.Context(), func(topology *storm.Topology) error {
			topology.ExactlyOnce()
			build(stormtest.Feed(topology, "numbers", upTo(5)...))
			return nil
		}, quiet, storm.WithSetting("topology.retry.backoff.ms", 0))
		if want := `"tally" has halted the topology after attempt 5 at the tuple 3: bad`; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestABarrierWaitsForHeldTuples(t *testing.T) {
	var got *stormtest.Collected[running]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.Config.Set("topology.state.checkpoint.interval.ms", 100)
		delayed := withTask(stormtest.Feed(topology, "numbers", upTo(600)...).Shuffle(), "delay", func(task *storm.Task, n int, out *storm.Out[int]) error {
			h := task.Hold()
			time.Sleep(time.Millisecond)
			time.AfterFunc(70*time.Millisecond, func() {
				task.Do(func() error {
					out.EmitAnchored(n, h)
					h.Ack()
					return nil
				})
			})
			return nil
		})
		got = stormtest.Collect(tally(delayed, smooth).Global(), "out")
		return nil
	}, func(c *stormtest.Cluster) {
		for range 3 {
			c.Advance(310 * time.Millisecond)
			c.Cut("delay", "tally")
		}
		c.Finish()
	})
	exactTally(t, got.Values(), upTo(600))
}

// ledgerSink applies each epoch's output unless it has seen that epoch or a later one.
type ledgerSink struct {
	last              *uint64
	applied           *[]string
	pending, prepared []byte
}

func (s *ledgerSink) Process(n int) error {
	s.pending = fmt.Append(s.pending, n)
	return nil
}

func (s *ledgerSink) Prepare(storm.Epoch) ([]byte, error) {
	s.prepared, s.pending = s.pending, nil
	return s.prepared, nil
}

func (s *ledgerSink) Commit(epoch storm.Epoch) error {
	if epoch.Number > *s.last {
		*s.last, *s.applied = epoch.Number, append(*s.applied, string(s.prepared))
	}
	return nil
}

func (s *ledgerSink) Restore(from storm.Restored) error {
	s.prepared = slices.Concat(from.Saved...)
	return s.Commit(from.Epoch)
}

func TestASinkCanTrustEpochNumbers(t *testing.T) {
	var last uint64
	var applied []string
	input := make(chan int, 3)
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		numbers := addSpout(topology, "numbers", func(out *storm.SpoutOut[int]) error {
			if len(input) > 0 {
				out.Emit(<-input)
			}
			return nil
		})
		storm.AddSink(numbers.Global(), "sink", func(*storm.Task) (*ledgerSink, error) { return &ledgerSink{last: &last, applied: &applied}, nil })
		return nil
	}, func(c *stormtest.Cluster) {
		// Two epochs in a row with equal output, then many with none.
		for _, wait := range []time.Duration{1100 * time.Millisecond, time.Minute} {
			input <- 7
			c.Advance(wait)
		}
		c.Restart("sink")
		input <- 8
		c.Advance(2 * time.Second)
	})
	equal(t, "applied", strings.Join(applied, ""), "778")
}

func TestARetryInPlaceGetsTheTupleAsItCame(t *testing.T) {
	var got *stormtest.Collected[int]
	attempts := 0
	stormtest.Run(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		got = stormtest.Collect(storm.AddFunc(stormtest.Feed(topology, "lists", []int{100}).Global(), "double", func(list []int, out *storm.Out[int]) error {
			list[0] *= 2
			if attempts++; attempts == 1 {
				return errBad
			}
			return pass(list[0], out)
		}).Global(), "out")
		return nil
	})
	same(t, "doubled", got.Values(), []int{200})
}

// clumsy counts to 5, and panics once after it has moved on.
type clumsy struct {
	position byte
	tripped  *bool
}

func (c *clumsy) Next(out *storm.SpoutOut[byte]) error {
	if c.position == 5 {
		return storm.ErrEndOfInput
	}
	if c.position++; c.position == 3 && !*c.tripped {
		*c.tripped = true
		panic("tripped")
	}
	out.Emit(c.position)
	return nil
}

func (c *clumsy) Prepare(storm.Epoch) ([]byte, error) { return []byte{c.position}, nil }

func (c *clumsy) Restore(from storm.Restored) error {
	if len(from.Saved) > 0 {
		c.position = from.Saved[0][0]
	}
	return nil
}

func TestAPanicInNextRollsThePositionBack(t *testing.T) {
	var got *stormtest.Collected[byte]
	var tripped bool
	stormtest.Run(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		got = stormtest.Collect(storm.AddSpout(topology, "clumsy", func(*storm.Task) (*clumsy, error) { return &clumsy{tripped: &tripped}, nil }).Global(), "out")
		return nil
	})
	same(t, "records", got.Values(), []byte{1, 2, 3, 4, 5})
}

func TestManyBadTuplesDoNotStopCommits(t *testing.T) {
	var got *stormtest.Collected[running]
	stormtest.Run(t, func(topology *storm.Topology) error {
		numbers := stormtest.Feed(topology, "numbers", upTo(1000)...)
		got = stormtest.Collect(tally(numbers, func(n int) error { return storm.Final(failOn(0)(n % 20)) }).Global(), "out")
		stormtest.Collect(storm.DeadLetters(numbers).Global(), "dead")
		return nil
	}, quiet)
	exactTally(t, got.Values(), slices.DeleteFunc(upTo(1000), func(n int) bool { return n%20 == 0 }))
}

// marking emits more than its receiver has room for, and then a watermark.
type marking struct{ task *storm.Task }

func (marking) Process(n int, out *storm.Out[int]) error { return fanOut(10)(n, out) }

func (m marking) Flush() error {
	operator.SetWatermark(m.task, time.Now())
	return nil
}

func TestABarrierThatComesWhileAWatermarkWaitsIsNoticed(t *testing.T) {
	var numbers stormtest.Queue[int]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		marked := storm.AddBolt(storm.AddSpout(topology, "numbers", numbers.Open).Global(), "mark", func(t *storm.Task) (marking, error) { return marking{t}, nil })
		storm.AddSinkFunc(marked.Global(), "slow", sleeper(time.Second))
		return nil
	}, func(c *stormtest.Cluster) {
		numbers.Send(1)
		if c.Advance(time.Minute); c.Checkpoints().Commits < 40 {
			t.Errorf("%+v", c.Checkpoints())
		}
	})
}

func TestTheLastEpochWaitsForRetries(t *testing.T) {
	var got *stormtest.Collected[int]
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.ExactlyOnce()
		left := upTo(20)
		numbers := addSpout(topology, "numbers", func(out *storm.SpoutOut[int]) error {
			for ; len(left) > 0; left = left[1:] {
				out.Emit(left[0])
			}
			return nil
		}, storm.MaxPending(3))
		got = stormtest.Collect(storm.AddFunc(numbers.Global(), "slow", func(n int, out *storm.Out[int]) error {
			time.Sleep(time.Second)
			return pass(n, out)
		}).Global(), "out")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(1500 * time.Millisecond)
		c.Cut("slow", "out")
		c.Drain()
	})
	same(t, "committed", got.Values(), upTo(20))
}
