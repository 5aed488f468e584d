package storm_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func sleeper(d time.Duration) func(int) error {
	return func(int) error {
		time.Sleep(d)
		return nil
	}
}

func TestASlowBoltThrottlesItsSpout(t *testing.T) {
	for _, cost := range []time.Duration{10 * time.Millisecond, 2 * time.Second} {
		t.Run(cost.String(), func(t *testing.T) {
			everywhere(t, func(t *testing.T, placement storm.RunOption) {
				stormtest.Drive(t, func(topology *storm.Topology) error {
					passed := storm.AddFunc(endless(topology, "numbers").Shuffle(), "pass", pass)
					storm.AddSinkFunc(passed.Shuffle(), "slow", sleeper(cost))
					return nil
				}, func(c *stormtest.Cluster) {
					c.Advance(300 * cost)
					numbers := c.Report()["numbers"]
					if numbers.Acked < 298 || numbers.Pending > 100 || numbers.TimedOut > 0 {
						t.Errorf("after the time for 300 tuples: %+v", numbers)
					}
				}, placement)
			})
		})
	}
}

func TestABoltThatTurnsSlowRecovers(t *testing.T) {
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddSinkFunc(endless(topology, "numbers").Shuffle(), "moody", func(n int) error {
			if n > 50_000 {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		})
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(2 * time.Minute)
		before := c.Report()["numbers"]
		c.Advance(2 * time.Minute)
		if after := c.Report()["numbers"]; after.Acked-before.Acked < 1190 || after.TimedOut != before.TimedOut {
			t.Errorf("in the time for 1200 tuples it went from %+v to %+v", before, after)
		}
	})
}

func TestShuffleFollowsThePaceOfEachTask(t *testing.T) {
	var done [2]atomic.Int64
	stormtest.Drive(t, func(topology *storm.Topology) error {
		withTask(endless(topology, "numbers").Shuffle(), "work", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
			time.Sleep([]time.Duration{10 * time.Millisecond, 100 * time.Millisecond}[task.Index])
			done[task.Index].Add(1)
			return nil
		}, storm.Parallelism(2))
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(10 * time.Second)
		if done[0].Load() < 990 || done[1].Load() < 99 {
			t.Errorf("the tasks did %d and %d tuples, want 1000 and 100", done[0].Load(), done[1].Load())
		}
	})
}

func TestAStuckBranchHoldsUpNoOther(t *testing.T) {
	stormtest.Drive(t, func(topology *storm.Topology) error {
		// Both edges cross between the same two workers.
		withTask(endless(topology, "a").Shuffle(), "b", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
			<-task.Context().Done()
			return nil
		})
		storm.AddSinkFunc(endless(topology, "c").Shuffle(), "d", sleeper(10*time.Millisecond))
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(10 * time.Second)
		if report := c.Report(); report["c"].Acked < 999 || report["a"].Emitted > 10 {
			t.Error(report)
		}
	}, stormtest.Workers(2))
}

func TestATupleDoesNotWaitBehindABlockingCall(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		const burst = 3000
		var got *stormtest.Collected[int]
		stormtest.Drive(t, func(topology *storm.Topology) error {
			n := 0
			numbers := addSpout(topology, "numbers", func(out *storm.SpoutOut[int]) error {
				if n == burst {
					time.Sleep(10 * time.Second)
					return storm.ErrEndOfInput
				}
				out.Emit(n)
				n++
				return nil
			})
			got = stormtest.Collect(numbers.Global(), "straight")
			slowly := storm.AddFunc(stormtest.Feed(topology, "one", 1).Global(), "block", func(_ int, out *storm.Out[int]) error {
				for i := range 3 {
					out.Emit(i)
				}
				time.Sleep(10 * time.Second)
				return nil
			})
			stormtest.Collect(slowly.Global(), "behind")
			return nil
		}, func(c *stormtest.Cluster) {
			c.Advance(10 * time.Millisecond)
			equal(t, "tuples from a blocked spout", len(got.Values()), burst)
			equal(t, "tuples from a blocked bolt", c.Report()["behind"].Executed, 3)
		}, placement)
	})
}

func TestTreesFailAtOnceWhenAWorkerIsLost(t *testing.T) {
	var restarted atomic.Bool
	stormtest.Drive(t, func(topology *storm.Topology) error {
		topology.Config.Set("topology.message.timeout.secs", 600)
		passed := storm.AddFunc(stormtest.Feed(topology, "numbers", upTo(10)...).Shuffle(), "pass", pass)
		withTask(passed.Shuffle(), "hold", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
			if !restarted.Load() {
				task.Hold()
			}
			return nil
		})
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(time.Second)
		equal(t, "pending", c.Report()["numbers"].Pending, 10)
		restarted.Store(true)
		c.Restart("hold")
		c.Advance(10 * time.Millisecond)
		equal(t, "acked", c.Report()["numbers"].Acked, 10)
	})
}

func TestTheEndReachesARestartedWorker(t *testing.T) {
	var finishes atomic.Int64
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddBolt(stormtest.Feed(topology, "numbers", 1).Shuffle(), "last", script[int, int]{
			process: func(*storm.Task, int, *storm.Out[int]) error { return nil },
			finish:  func(*storm.Out[int]) error { finishes.Add(1); return nil },
		}.open)
		return nil
	}, func(c *stormtest.Cluster) {
		c.Finish()
		c.Cut("numbers", "last")
		c.Advance(time.Second)
		equal(t, "calls of Finish", finishes.Load(), 1)
		c.Restart("last")
		c.Finish()
		equal(t, "calls of Finish", finishes.Load(), 2)
	})
}

func TestDrainWaitsForUntrackedAndHeldTuples(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		report := stormtest.Drive(t, func(topology *storm.Topology) error {
			delayed := withTask(endless(topology, "numbers").Shuffle(), "delay", func(task *storm.Task, n int, out *storm.Out[int]) error {
				h := task.Hold()
				time.Sleep(10 * time.Millisecond)
				time.AfterFunc(time.Second, func() {
					task.Do(func() error {
						out.EmitAnchored(n, h)
						h.Ack()
						return nil
					})
				})
				return nil
			}, storm.Parallelism(2))
			storm.AddSinkFunc(delayed.Shuffle(), "slow", sleeper(time.Millisecond), storm.Parallelism(2))
			return nil
		}, func(c *stormtest.Cluster) {
			c.Advance(2 * time.Second)
			c.Drain()
		}, placement, storm.WithSetting("topology.acker.executors", 0))
		if emitted := report["numbers"].Emitted; emitted < 400 || report["slow"].Executed != emitted {
			t.Error(report)
		}
	})
}

// TestNoFaultLosesARecord varies what should not matter, and breaks things while tuples are in flight.
func TestNoFaultLosesARecord(t *testing.T) {
	const records, copies = 1500, 3
	type trial struct {
		Workers, Executors, Tasks, Pending int
		Faults                             []string
	}
	trials := rapid.Custom(func(t *rapid.T) trial {
		return trial{
			Workers: rapid.IntRange(1, 6).Draw(t, "workers"), Executors: rapid.IntRange(1, 3).Draw(t, "executors"),
			Tasks: rapid.IntRange(3, 5).Draw(t, "tasks"), Pending: rapid.SampledFrom([]int{0, 7, 500}).Draw(t, "pending"),
			Faults: rapid.SliceOfN(rapid.SampledFrom([]string{"a-numbers", "b-fan", "c-pass", "d-sink"}), 0, 12).Draw(t, "faults"),
		}
	})
	for seed := range 40 {
		trial := trials.Example(seed)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Logf("%+v", trial)
			var got *stormtest.Collected[int]
			report := stormtest.Drive(t, func(topology *storm.Topology) error {
				spread := []storm.BoltOption{storm.Parallelism(trial.Executors), storm.Tasks(trial.Tasks)}
				// A restarted spout starts from the top, as a real one starts from what was acked.
				numbers := storm.AddSpout(topology, "a-numbers", func(*storm.Task) (spoutFunc[int], error) {
					n := 0
					return func(out *storm.SpoutOut[int]) error {
						if n == records {
							return storm.ErrEndOfInput
						}
						out.Emit(n)
						n++
						return nil
					}, nil
				}, storm.MaxPending(trial.Pending))
				fanned := storm.AddFunc(numbers.Shuffle(), "b-fan", func(n int, out *storm.Out[int]) error {
					for i := range copies {
						out.Emit(n*copies + i)
					}
					return nil
				}, spread...)
				passed := storm.AddFunc(fanned.Fields(), "c-pass", func(n int, out *storm.Out[int]) error {
					time.Sleep(20 * time.Microsecond)
					return pass(n, out)
				}, spread...)
				got = stormtest.Collect(passed.LocalOrShuffle(), "d-sink", spread...)
				return nil
			}, func(c *stormtest.Cluster) {
				for i, victim := range trial.Faults {
					time.Sleep(1500 * time.Microsecond)
					if i%2 == 0 {
						c.Cut(victim, "c-pass")
					} else {
						c.Restart(victim)
					}
				}
				c.Advance(20 * time.Second)
				c.Finish()
			}, stormtest.Workers(trial.Workers))
			same(t, "tuples", distinct(got.Values()), upTo(records*copies))
			equal(t, "timeouts", report["a-numbers"].TimedOut, 0)
			equal(t, "records acked", report["a-numbers"].Acked, records)
			if len(trial.Faults) == 0 {
				equal(t, "tuples without a fault", len(got.Values()), records*copies)
			}
		})
	}
}

func fanOut(n int) func(int, *storm.Out[int]) error {
	return func(v int, out *storm.Out[int]) error {
		for range n {
			out.Emit(v)
		}
		return nil
	}
}

func TestTreesThatWaitInMovingQueuesDoNotTimeOut(t *testing.T) {
	for _, c := range []struct {
		tuples, steps int // for each record, and for each tuple
		step          time.Duration
	}{{1, 1, 12 * time.Second}, {200, 1, 100 * time.Millisecond}, {1, 4, 10 * time.Second}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			report := stormtest.Drive(t, func(topology *storm.Topology) error {
				fanned := storm.AddFunc(endless(topology, "numbers").Shuffle(), "fan", fanOut(c.tuples))
				withTask(fanned.Shuffle(), "slow", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
					for step := range c.steps {
						if time.Sleep(c.step); step < c.steps-1 {
							task.ResetTimeout()
						}
					}
					return nil
				})
				return nil
			}, func(cluster *stormtest.Cluster) { cluster.Advance(time.Duration(30*c.tuples*c.steps) * c.step) })
			if numbers := report["numbers"]; numbers.Acked < 29 || numbers.TimedOut > 0 {
				t.Errorf("after the time for 30 records: %+v", numbers)
			}
		})
	}
}

func TestTuplesThatExpiredBehindAStuckOneAreNotRun(t *testing.T) {
	var runs []int
	stormtest.Run(t, func(topology *storm.Topology) error {
		storm.AddSinkFunc(stormtest.Feed(topology, "numbers", 0, 1).Shuffle(), "sticky", func(n int) error {
			if runs = append(runs, n); len(runs) == 1 {
				time.Sleep(45 * time.Second)
			}
			return nil
		})
		return nil
	})
	same(t, "runs", runs, []int{0, 0, 1})
}

func TestDrainWaitsForRetries(t *testing.T) {
	attempts := 0
	report := stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddSinkFunc(stormtest.Feed(topology, "numbers", 1).Shuffle(), "sink", func(int) error {
			time.Sleep(time.Second)
			attempts++
			return failOn(1)(attempts)
		})
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(500 * time.Millisecond)
		c.Drain()
	})
	equal(t, "acked", report["numbers"].Acked, 1)
}

func TestTicksStopAtTheEnd(t *testing.T) {
	var got []int
	stormtest.Run(t, func(topology *storm.Topology) error {
		ticks := storm.AddBolt(stormtest.Feed(topology, "quick", 1).Shuffle(), "clock", script[int, int]{
			process: func(*storm.Task, int, *storm.Out[int]) error { return nil },
			tick:    func(out *storm.Out[int]) error { return pass(-1, out) },
		}.open, storm.TickEvery(time.Second))
		late := storm.AddFunc(stormtest.Feed(topology, "slow", 1).Shuffle(), "delay", func(n int, out *storm.Out[int]) error {
			time.Sleep(5 * time.Second)
			return pass(n, out)
		})
		both := storm.AddNode(topology, "both", zero[[]int])
		for _, in := range []storm.Stream[int]{ticks, late} {
			storm.On(both, in.Shuffle(), func(_ *[]int, n int) error { got = append(got, n); return nil })
		}
		return nil
	})
	same(t, "tuples", got, []int{1})
}
