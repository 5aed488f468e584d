package state

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const modelGroups = 12

// A fact is what the model knows of one entry.
type fact struct {
	value    string // the entry's slice, as text
	group    uint32
	deadline int64
}

func factOf(e *Entry[string, []byte]) fact { return fact{string(e.Value), e.Group(), e.Deadline()} }

// A task is a table for a range of groups, and the chain that it has stored.
type task struct {
	*Table[string, []byte]
	first, last uint32
	chain       []*Capture // encoded late, to show that they are detached
	resumed     bool       // the chain is of this very range
}

// A world is some tasks, and a Go map of what they should hold between them.
type world struct {
	tasks       []*task
	live, saved map[string]fact
	stored      []task // as of saved
}

func (w *world) owner(group uint32) *task {
	return w.tasks[slices.IndexFunc(w.tasks, func(k *task) bool { return group <= k.last })]
}

func drawKey(t *rapid.T) string { return fmt.Sprint("k", rapid.IntRange(0, 300).Draw(t, "key")) }

func (w *world) put(t *rapid.T, key string) {
	f, ok := w.live[key]
	if !ok { // a deleted key may come back under another group
		f.group = rapid.Uint32Range(0, modelGroups-1).Draw(t, "group")
	}
	table := w.owner(f.group)
	e := table.Find(key)
	if (e != nil) != ok {
		t.Fatalf("Find(%q) = %v, but presence should be %v", key, e, ok)
	}
	if e == nil {
		e = table.Insert(key, f.group)
	}
	f.value = fmt.Sprint(rapid.IntRange(0, 999).Draw(t, "value"))
	e.Value = append(e.Value[:0], f.value...) // in place
	table.Change(e)
	w.live[key] = f
}

func (w *world) delete(key string) {
	if f, ok := w.live[key]; ok {
		table := w.owner(f.group)
		table.Delete(table.Find(key))
		delete(w.live, key)
	}
}

func (w *world) drawLive(t *rapid.T) string {
	if len(w.live) == 0 {
		t.Skip("no keys")
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(w.live))).Draw(t, "live key")
}

func (w *world) setDeadlines(t *rapid.T) {
	for range rapid.IntRange(1, 10).Draw(t, "deadlines") {
		key := w.drawLive(t)
		f := w.live[key]
		f.deadline = rapid.Int64Range(-5, 40).Draw(t, "deadline")
		table := w.owner(f.group)
		table.SetDeadline(table.Find(key), f.deadline)
		w.live[key] = f
	}
}

func (w *world) expire(t *rapid.T) {
	table := rapid.SampledFrom(w.tasks).Draw(t, "task")
	for range rapid.IntRange(1, 5).Draw(t, "expiries") {
		var deadlines []int64
		for _, f := range w.live {
			if f.deadline != 0 && w.owner(f.group) == table {
				deadlines = append(deadlines, f.deadline)
			}
		}
		e := table.Earliest()
		if e == nil && len(deadlines) == 0 {
			return
		}
		if e == nil || len(deadlines) == 0 || e.Deadline() != slices.Min(deadlines) {
			t.Fatalf("Earliest() = %v among %v", e, deadlines)
		}
		w.delete(e.Key)
	}
}

func (w *world) iterate(t *rapid.T) {
	table := rapid.SampledFrom(w.tasks).Draw(t, "task")
	due := maps.Clone(w.live)
	maps.DeleteFunc(due, func(_ string, f fact) bool { return w.owner(f.group) != table })
	for e := range table.All() {
		key := e.Key
		if _, ok := due[key]; !ok {
			t.Fatalf("visited %q twice, or after its deletion", key)
		}
		delete(due, key)
		switch rapid.IntRange(0, 30).Draw(t, "step") {
		case 3, 4, 5:
			w.delete(key)
		case 6, 7:
			other := drawKey(t)
			w.delete(other)
			delete(due, other)
		case 8, 9:
			w.put(t, drawKey(t))
		case 10:
			w.check(t) // a nested loop
		case 11:
			w.capture(t)
		case 12:
			return
		}
	}
	if len(due) > 0 {
		t.Fatalf("never visited %v", due)
	}
}

func (w *world) capture(t *rapid.T) {
	w.saved, w.stored = maps.Clone(w.live), nil
	for _, k := range w.tasks {
		c := capture(t, k.Table, !k.resumed || rapid.IntRange(0, 9).Draw(t, "full") == 5)
		if c != nil && c.Full() {
			k.chain = nil
		}
		if k.resumed = true; c != nil {
			k.chain = append(slices.Clip(k.chain), c)
		}
		w.stored = append(w.stored, *k)
	}
}

// restart loses what was not captured, and may change the number of tasks.
func (w *world) restart(t *rapid.T) {
	n := uint32(rapid.IntRange(1, 4).Draw(t, "tasks"))
	w.live, w.tasks = maps.Clone(w.saved), nil
	for i := range n {
		k := &task{Table: newTable[string, []byte](t), first: i * modelGroups / n, last: (i+1)*modelGroups/n - 1}
		for _, old := range w.stored {
			if err := k.Load(encode(old.chain...), k.first, k.last); err != nil {
				t.Fatal(err)
			}
			if old.first == k.first && old.last == k.last {
				k.chain, k.resumed = old.chain, true
			}
		}
		if capture(t, k.Table, false) != nil {
			t.Fatal("loading marked something")
		}
		w.tasks = append(w.tasks, k)
	}
}

func (w *world) check(t *rapid.T) {
	got, total := map[string]fact{}, 0
	for _, k := range w.tasks {
		total += k.Len()
		for e := range k.All() {
			if got[e.Key] = factOf(e); k.Find(e.Key) != e {
				t.Fatalf("Find(%q) misses its entry", e.Key)
			}
		}
	}
	if total != len(w.live) || !maps.Equal(got, w.live) {
		t.Fatalf("tables hold %d entries, %v; want %v", total, got, w.live)
	}
}

func TestTablesBehaveLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{saved: map[string]fact{}}
		w.restart(t)
		for range rapid.IntRange(0, 300).Draw(t, "initial") {
			w.put(t, drawKey(t))
		}
		w.capture(t)
		t.Repeat(map[string]func(*rapid.T){
			"":          w.check,
			"put":       func(t *rapid.T) { w.put(t, drawKey(t)) },
			"update":    func(t *rapid.T) { w.put(t, w.drawLive(t)) },
			"delete":    func(t *rapid.T) { w.delete(w.drawLive(t)) },
			"reinsert":  func(t *rapid.T) { key := w.drawLive(t); w.delete(key); w.put(t, key) },
			"deadlines": w.setDeadlines,
			"expire":    w.expire,
			"iterate":   w.iterate,
			"capture":   w.capture,
			"restart":   w.restart,
			"redeploy":  func(t *rapid.T) { w.capture(t); w.restart(t) },
		})
	})
}
