package state

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/internal/codec"
)

const lastGroup = codec.KeyGroups - 1

// A fataler is a test, a benchmark or a run of rapid.
type fataler interface {
	Helper()
	Fatal(args ...any)
}

func newTable[K comparable, V any](t fataler) *Table[K, V] {
	t.Helper()
	table, err := NewTable[K, V]()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func capture[K comparable, V any](t fataler, table *Table[K, V], full bool) *Capture {
	t.Helper()
	c, err := table.Capture(full)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// encode lays the chunks of captures end to end.
func encode(captures ...*Capture) (all []byte) {
	for _, c := range captures {
		for chunk := range c.Chunks() {
			all = append(all, chunk...)
		}
	}
	return all
}

func load[K comparable, V any](t fataler, chunk []byte) *Table[K, V] {
	t.Helper()
	table := newTable[K, V](t)
	if err := table.Load(chunk, 0, lastGroup); err != nil {
		t.Fatal(err)
	}
	return table
}

func user(i int) string { return "user-" + strconv.Itoa(i) }

// counts returns a table in which each of n users has its own number.
func counts(t fataler, n int) *Table[string, int64] {
	table := newTable[string, int64](t)
	for i := range n {
		table.Insert(user(i), uint32(i%codec.KeyGroups)).Value = int64(i)
	}
	return table
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %v, want one with %q", err, phrase)
		}
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
