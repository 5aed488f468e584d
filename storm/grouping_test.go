package storm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

type item struct {
	Key string
	N   int
}

const items = 6000

// route sends items with 30 keys through a grouping to five tasks on three executors, and returns what each got.
func route(t *testing.T, group func(storm.Stream[item]) storm.Input[item], opts ...storm.RunOption) [][]item {
	var got *stormtest.Collected[item]
	report := stormtest.Run(t, func(topology *storm.Topology) error {
		input := make([]item, items)
		for i := range input {
			input[i] = item{fmt.Sprint("key", i%30), i}
		}
		got = stormtest.Collect(group(stormtest.Feed(topology, "a", input...)), "b", storm.Parallelism(3), storm.Tasks(5))
		return nil
	}, opts...)
	equal(t, "records acked", report["a"].Acked, items)
	equal(t, "copies transferred", report["a"].Transferred, len(got.Values()))
	for task, received := range got.ByTask() {
		if !slices.IsSortedFunc(received, func(a, b item) int { return a.N - b.N }) {
			t.Errorf("task %d got its tuples out of order", task)
		}
	}
	return got.ByTask()
}

func sizes[T any](byTask [][]T) (sizes []int) {
	for _, received := range byTask {
		sizes = append(sizes, len(received))
	}
	return sizes
}

func eachOnce(t *testing.T, byTask [][]item) {
	t.Helper()
	var numbers []int
	for _, it := range slices.Concat(byTask...) {
		numbers = append(numbers, it.N)
	}
	same(t, "tuples", sorted(numbers), upTo(items))
}

func tasksByKey(byTask [][]item) map[string][]int {
	tasks := map[string][]int{}
	for task, received := range byTask {
		for _, it := range received {
			tasks[it.Key] = distinct(append(tasks[it.Key], task))
		}
	}
	return tasks
}

func TestShuffle(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		for _, group := range []func(storm.Stream[item]) storm.Input[item]{storm.Stream[item].Shuffle, storm.Stream[item].None} {
			eachOnce(t, route(t, group, placement))
		}
		even := route(t, storm.Stream[item].Shuffle, placement, storm.WithSetting("topology.disable.loadaware.messaging", true))
		eachOnce(t, even)
		same(t, "an even shuffle", sizes(even), slices.Repeat([]int{items / 5}, 5))
	})
}

func TestLocalOrShuffle(t *testing.T) {
	// Of two workers, the spout's also has the second executor, which runs the third and fourth tasks.
	local := route(t, storm.Stream[item].LocalOrShuffle, stormtest.Workers(2))
	eachOnce(t, local)
	equal(t, "tuples in the spout's worker", len(local[2])+len(local[3]), items)

	eachOnce(t, route(t, storm.Stream[item].LocalOrShuffle))
}

func TestFields(t *testing.T) {
	var reference map[string][]int
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		for _, group := range []func(storm.Stream[item]) storm.Input[item]{
			func(s storm.Stream[item]) storm.Input[item] { return s.Fields("Key") },
			func(s storm.Stream[item]) storm.Input[item] {
				return storm.By(s, func(it item) string { return it.Key })
			},
		} {
			got := route(t, group, placement)
			eachOnce(t, got)
			if slices.Contains(sizes(got), 0) {
				t.Errorf("a task got nothing: %v", sizes(got))
			}
			if reference == nil {
				reference = tasksByKey(got)
			}
			for key, tasks := range tasksByKey(got) {
				same(t, "the tasks of "+key, tasks, reference[key][:1])
			}
		}
	})
}

func TestPartialKey(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		got := route(t, func(s storm.Stream[item]) storm.Input[item] { return s.PartialKey("Key") }, placement)
		eachOnce(t, got)
		for key, tasks := range tasksByKey(got) {
			if len(tasks) > 2 {
				t.Errorf("%s went to the tasks %v", key, tasks)
			}
		}
		if spread := slices.Max(sizes(got)) - slices.Min(sizes(got)); spread > 10 {
			t.Errorf("the load is uneven: %v", sizes(got))
		}
	})
}

func TestAllGlobalAndCustom(t *testing.T) {
	ends := func(s storm.Stream[item]) storm.Input[item] {
		return s.Custom(func(_ int, targets []int) func(item) []int {
			return func(it item) []int { return []int{targets[0], targets[4]}[:it.N%3] }
		})
	}
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		same(t, "all", sizes(route(t, storm.Stream[item].All, placement)), slices.Repeat([]int{items}, 5))
		same(t, "global", sizes(route(t, storm.Stream[item].Global, placement)), []int{items, 0, 0, 0, 0})
		same(t, "custom", sizes(route(t, ends, placement)), []int{items * 2 / 3, 0, 0, 0, items / 3})
	})
}

func TestDirect(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var got *stormtest.Collected[int]
		var dead *stormtest.Collected[storm.DeadLetter[int]]
		report := stormtest.Run(t, func(topology *storm.Topology) error {
			numbers := stormtest.Feed(topology, "numbers", append(upTo(9), -1, -2)...)
			dealt := withTask(numbers.Shuffle(), "deal", func(task *storm.Task, n int, out *storm.Out[int]) error {
				switch n {
				case -1:
					out.Emit(n)
				case -2:
					out.To(task.ID).Emit(n)
				default:
					out.To(task.TasksOf("hands")[n%3]).Emit(n)
				}
				return nil
			})
			got = stormtest.Collect(dealt.Direct(), "hands", storm.Parallelism(3))
			dead = stormtest.Collect(storm.DeadLetters(numbers).Global(), "dead")
			return nil
		}, placement)
		equal(t, "hands", fmt.Sprint(got.ByTask()), "[[0 3 6] [1 4 7] [2 5 8]]")
		equal(t, "dead letters", len(dead.Values()), 2)
		mentions(t, report["deal"].Errors, "name the task with To")
		mentions(t, report["deal"].Errors, "cannot go to task")
	})
}

func TestRowsAndStructsMeetOnAKey(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var typed *stormtest.Collected[item]
		var rows *stormtest.Collected[storm.Row]
		stormtest.Run(t, func(topology *storm.Topology) error {
			numbers := stormtest.Feed(topology, "numbers", upTo(50)...)
			asItems := storm.AddFunc(numbers.Global(), "as-items", func(n int, out *storm.Out[item]) error {
				out.Emit(item{N: n})
				return nil
			})
			asRows := storm.AddFunc(numbers.Global(), "as-rows", func(n int, out *storm.Out[storm.Row]) error {
				out.Emit(storm.Row{Values: []any{"ignored", float64(n)}})
				return nil
			})
			typed = stormtest.Collect(asItems.Fields("N"), "items", storm.Parallelism(4))
			rows = stormtest.Collect(storm.Declare(asRows, "other", "n").Fields("n"), "rows", storm.Parallelism(4))
			return nil
		}, placement)
		same(t, "tuples by task", sizes(rows.ByTask()), sizes(typed.ByTask()))
		for task, received := range rows.ByTask() {
			for i, row := range received {
				if n, err := row.Int("n"); err != nil || int(n) != typed.ByTask()[task][i].N {
					t.Errorf("task %d got the row %v, %v, and the struct %v", task, n, err, typed.ByTask()[task][i])
				}
			}
		}
	})
}

func TestReceiversGetTheirOwnCopies(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var got *stormtest.Collected[int]
		stormtest.Run(t, func(topology *storm.Topology) error {
			reused := map[string]int{}
			maps := storm.AddFunc(stormtest.Feed(topology, "numbers", upTo(100)...).Global(), "maps", func(n int, out *storm.Out[map[string]int]) error {
				reused["n"] = n
				out.Emit(reused)
				reused["n"] = -1
				return nil
			})
			read := storm.AddFunc(maps.All(), "spoil", func(m map[string]int, out *storm.Out[int]) error {
				out.Emit(m["n"])
				m["n"] = -2
				return nil
			}, storm.Parallelism(3))
			got = stormtest.Collect(read.Global(), "got")
			return nil
		}, placement)
		same(t, "numbers", sorted(got.Values()), sorted(slices.Repeat(upTo(100), 3)))
	})
}
