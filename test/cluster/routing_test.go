package cluster

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/test/cluster/scenario"
)

// tasksBy returns the indexes of the tasks that saw each key, in order.
func tasksBy(events []scenario.Event, key func(scenario.Event) int) map[int][]int {
	tasks := map[int][]int{}
	for _, e := range events {
		if k := key(e); !slices.Contains(tasks[k], e.Index) {
			tasks[k] = append(tasks[k], e.Index)
			slices.Sort(tasks[k])
		}
	}
	return tasks
}

func byKey(e scenario.Event) int    { return e.Key }
func byNumber(e scenario.Event) int { return e.N }

func wantTasksPerKey(t *testing.T, events []scenario.Event, most int) {
	t.Helper()
	widest := slices.MaxFunc(slices.Collect(maps.Values(tasksBy(events, byKey))), func(a, b []int) int { return len(a) - len(b) })
	if len(widest) != most {
		t.Errorf("the most tasks that one key went to are %v, want %d", widest, most)
	}
}

func TestGroupings(t *testing.T) {
	parallel(t)
	const count = 600
	top := play(t, "groupings", settings{"count": count})
	top.finished()
	every := []int{0, 1, 2, 3}

	for name, want := range map[string]func(n int) []int{
		"all":    func(int) []int { return every },
		"global": func(int) []int { return every[:1] },
		"direct": func(n int) []int { return []int{n % scenario.Keys % scenario.Fan} },
		"custom": func(n int) []int { return every[:n%scenario.Fan] },
	} {
		t.Run(name, func(t *testing.T) {
			events := top.saw(name)
			wantCrossing(t, events)
			got, copies := tasksBy(events, byNumber), 0
			for n := range count {
				if copies += len(want(n)); !slices.Equal(got[n], want(n)) {
					t.Fatalf("message %d went to tasks %v, want %v", n, got[n], want(n))
				}
			}
			if len(events) != copies {
				t.Errorf("got %d copies, want %d", len(events), copies)
			}
		})
	}
	for name, tasksPerKey := range map[string]int{"fields": 1, "by": 1, "partial": 2, "shuffle": 0, "none": 0} {
		t.Run(name, func(t *testing.T) {
			events := top.saw(name)
			wantNumbers(t, events, count, nil)
			wantCrossing(t, events)
			if tasksPerKey > 0 {
				wantTasksPerKey(t, events, tasksPerKey)
			}
			if used := tasksBy(events, func(scenario.Event) int { return 0 })[0]; !slices.Equal(used, every) {
				t.Errorf("only tasks %v got any", used)
			}
		})
	}
	t.Run("by agrees with fields", func(t *testing.T) { wantTasksPerKey(t, top.saw("by", "fields"), 1) })
	t.Run("local", func(t *testing.T) {
		events := top.saw("local")
		wantNumbers(t, events, count, nil)
		if i := slices.IndexFunc(events, scenario.Event.Crossed); i >= 0 {
			t.Errorf("a message left its worker: %+v", events[i])
		}
	})
}

func TestTicks(t *testing.T) {
	parallel(t)
	top := play(t, "ticks", nil)
	for next, seen := map[int]int{}, 0; len(next) < 2 || slices.Min(slices.Collect(maps.Values(next))) < 5; seen++ {
		e := top.await(seen+1, "tick")[seen]
		if !e.Crossed() || e.N != next[e.From] {
			t.Fatalf("got %+v, want tick %d of another process", e, next[e.From])
		}
		next[e.From]++
	}
}

func TestRows(t *testing.T) {
	parallel(t)
	top := play(t, "rows", settings{"count": 200})
	top.finished()
	events := top.saw("row")
	wantNumbers(t, events, 200, nil)
	wantCrossing(t, events)
	wantTasksPerKey(t, events, 1)
	for _, e := range events {
		if e.Text != scenario.Sample {
			t.Fatalf("row %d holds %s, want %s", e.N, e.Text, scenario.Sample)
		}
	}
}

func TestOversizedTupleFailsAlone(t *testing.T) {
	parallel(t)
	const oversized = 2
	top := play(t, "sizes", nil)
	wantUndisturbed(t, top.finished())
	passed := top.saw("sink")
	wantNumbers(t, passed, len(scenario.Sizes), func(n int) bool { return n != oversized })
	for _, e := range passed {
		if want := scenario.Checksum(scenario.Filler(scenario.Sizes[e.N])); e.Text != want || !e.Crossed() {
			t.Errorf("got %+v, want %q from another process", e, want)
		}
	}
	if dead := top.saw("dead"); len(dead) != 1 || dead[0].N != oversized || !strings.Contains(dead[0].Text, "topology.max.tuple.bytes") {
		t.Errorf("the dead letters are %+v, want only the oversized one, with the setting's name", dead)
	}
}
