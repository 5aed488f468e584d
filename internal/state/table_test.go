package state

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
)

// This table is large enough for Warm to act, and for buckets to overflow.
func TestLargeTableAgreesWithAMapWhileWarmed(t *testing.T) {
	const universe = 3 * coldLen
	random := rand.New(rand.NewPCG(1, 2))
	table, model := newTable[int, int](t), map[int]int{}
	for k := range universe / 2 {
		table.Insert(k, 0).Value, model[k] = k, k
	}
	keys := make([]int, 100)
	for range 2000 {
		for i := range keys {
			keys[i] = random.IntN(universe)
		}
		if last := table.entries.at(table.entries.len - 1); random.IntN(2) == 0 {
			keys[len(keys)-1], keys[len(keys)-2] = last.Key, last.Key // the one that a deletion moves
		}
		table.Warm(keys)
		for _, k := range keys {
			e := table.Find(k)
			if want, ok := model[k]; ok != (e != nil) || ok && e.Value != want {
				t.Fatalf("Find(%d) = %v, want %d, %v", k, e, want, ok)
			}
			switch {
			case e == nil && random.IntN(10) == 0:
				table.Insert(k, 0).Value, model[k] = k, k
			case e != nil && random.IntN(10) == 0:
				table.Delete(e)
				delete(model, k)
			case e != nil:
				e.Value++
				model[k]++
			}
		}
	}
	for k, want := range model {
		e := table.Find(k)
		if e == nil || e.Value != want {
			t.Fatalf("Find(%d) = %v, want %d", k, e, want)
		}
		table.Delete(e)
	}
	if table.Len() != 0 {
		t.Errorf("%d entries are left", table.Len())
	}
}

func TestNaNIsOneKey(t *testing.T) {
	type point struct {
		X, Y float64
		Name string
	}
	nan, otherNaN, minusZero := math.NaN(), -math.NaN(), math.Copysign(0, -1)
	table := newTable[point, int](t)
	for i := range 100 {
		table.Insert(point{nan, float64(i), "p"}, 0).Value = i
	}
	whole := capture(t, table, false)
	table.Delete(table.Find(point{otherNaN, 1, "p"}))
	for _, table := range []*Table[point, int]{table, load[point, int](t, encode(whole, capture(t, table, false)))} {
		if table.Len() != 99 || table.Find(point{nan, 1, "p"}) != nil || table.Find(point{nan, 2, "q"}) != nil {
			t.Errorf("the table has %d entries, or finds one that it should not", table.Len())
		}
		if table.Find(point{otherNaN, minusZero, "p"}) == nil {
			t.Error("an equal key is not found")
		}
		if e := table.Find(point{nan, 99, "p"}); e == nil || e.Value != 99 {
			t.Errorf("the entry that moved is %v", e)
		}
	}
}

func TestKeysDoNotKeepWhatTheyWereCutFrom(t *testing.T) {
	table := newTable[[2]string, int](t)
	before := liveHeap()
	text := strings.Repeat("x", 8<<20)
	table.Insert([2]string{text[:3], text[3:9]}, 0)
	if kept := liveHeap() - before; kept > 1<<20 {
		t.Errorf("one short key keeps %d bytes", kept)
	}
	runtime.KeepAlive(table)
}

func TestMemoryIsGivenBack(t *testing.T) {
	const n = 100_000
	before := liveHeap()
	table := counts(t, n)
	for e := range table.All() {
		table.SetDeadline(e, e.Value+1)
	}
	capture(t, table, false)
	peak := liveHeap() - before
	for e := range table.All() {
		if e.Value%100 != 0 {
			table.Delete(e)
		}
	}
	if kept := liveHeap() - before; kept > peak/10 {
		t.Errorf("1%% of the keys keep %d of %d bytes", kept, peak)
	}
	if got := load[string, int64](t, encode(capture(t, table, false))).Len(); got != n/100 {
		t.Errorf("%d entries were captured", got)
	}
}

func TestUpdatesDoNotAllocate(t *testing.T) {
	table, keys := counts(t, coldLen), stream(100, false)
	if n := testing.AllocsPerRun(10, func() { count(table, keys, true) }); n > 0 {
		t.Errorf("a batch of updates allocates %v times", n)
	}
}
