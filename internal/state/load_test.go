package state

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
)

func TestKeyUnderTwoGroups(t *testing.T) {
	a, b := counts(t, 4), newTable[string, int64](t)
	for i := 3; i < 9; i++ {
		b.Insert(user(i), 100).Value = -1
	}
	chainA, first := encode(capture(t, a, false)), encode(capture(t, b, false))
	wantError(t, load[string, int64](t, chainA).Load(first, 0, lastGroup), `"user-3"`, "3 and 100")

	b.Delete(b.Find(user(3)))
	second := encode(capture(t, b, false))
	merged := load[string, int64](t, chainA)
	err := merged.LoadChain(func(yield func([]byte, error) bool) { _ = yield(first, nil) && yield(second, nil) }, 0, lastGroup)
	if e := merged.Find(user(3)); err != nil || merged.Len() != 9 || e == nil || e.Value != 3 {
		t.Errorf("after one of them is deleted: %v, %d entries, %v", err, merged.Len(), e)
	}
}

func TestLoadChainReturnsTheSourcesError(t *testing.T) {
	err := counts(t, 0).LoadChain(func(yield func([]byte, error) bool) { yield(nil, io.ErrClosedPipe) }, 0, lastGroup)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedChunkIsCorrupt(t *testing.T) {
	chunk := encode(capture(t, counts(t, 3), false))
	for n := 1; n < len(chunk); n++ {
		if err := counts(t, 0).Load(chunk[:n], 0, lastGroup); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%d of %d bytes: %v", n, len(chunk), err)
		}
	}
}

func TestLaterFormatIsRefused(t *testing.T) {
	wantError(t, counts(t, 0).Load([]byte(magic+"\x02"), 0, lastGroup), "format 2", "later Stormcell")
	wantError(t, Compatible(`{"version":2,"key":7}`, schemaOf[int, int](t)), "format 2", "later Stormcell")
}

func TestSenselessSchemasAreCorrupt(t *testing.T) {
	for _, value := range []string{
		`null`,
		`[]`,
		`[{"kind":"chan"}]`,
		`[{"kind":"slice","elem":1}]`,
		`[{"kind":"map","key":-1}]`,
		`[{"kind":"array","len":1}]`,
		`[{"kind":"struct","fields":[{"name":"A","form":0}]}]`,
		`[{"kind":"array","len":-1,"elem":1},{"kind":"bool"}]`,
		`[{"kind":"array","len":4611686018427387904,"elem":1},{"kind":"float64"}]`,
	} {
		stored := fmt.Sprintf(`{"version":1,"key":[{"kind":"int64"}],"value":%s}`, value)
		if err := Compatible(stored, schemaOf[int, int](t)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: %v", value, err)
		}
	}
}

// shrunken reads the golden chunks by dropping or widening most of their fields.
type shrunken struct {
	Bool, Float32, Float64, Small, Complex, Long, Nil, Empty struct{} `storm:"-"`
	Nothings, Pair, Many, Map, Next, Time, Binary, Text, Any struct{} `storm:"-"`

	Int8, Int16, Int32, Int, Uint8, Uint16, Uint32 int64
	Uint64                                         uint64
	Bytes                                          []int
}

// FuzzLoad takes the schema apart from the blocks, so that either can change
// its length without making nonsense of the other.
func FuzzLoad(f *testing.F) {
	_, chain := goldenChain(f)
	load[goldenKey, shrunken](f, chain)
	schema := schemaOf[goldenKey, everything](f)
	table := newTable[goldenKey, everything](f)
	table.SetDeadline(table.Insert(goldenKey{}, 0), 1)
	for _, chunk := range [][]byte{chain, encode(capture(f, table, false))} {
		f.Add(schema, chunk[len(appendHeader(nil, schema)):])
	}
	f.Fuzz(func(t *testing.T, schema string, blocks []byte) {
		chunk := append(appendHeader(nil, schema), blocks...)
		survives[everything](t, chunk)
		survives[shrunken](t, chunk)
	})
}

// survives checks that a chunk is refused, or else makes a table that works.
func survives[V any](t *testing.T, chunk []byte) {
	table := newTable[goldenKey, V](t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := table.Load(chunk, 0, lastGroup)
	runtime.ReadMemStats(&after)
	// A byte can stand for a whole value, if the fields of that are all new.
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20+2048*uint64(len(chunk)) {
		t.Fatalf("%d bytes took %d to load", len(chunk), used)
	}
	if err != nil {
		return
	}
	if again := load[goldenKey, V](t, encode(capture(t, table, true))); again.Len() != table.Len() {
		t.Fatalf("%d entries came back as %d", table.Len(), again.Len())
	}
}
