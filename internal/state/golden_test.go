package state

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite the golden chunks of the current format")

// everything has a part of each kind that can be stored.
type everything struct {
	Bool     bool
	Int8     int8
	Int16    int16
	Int32    int32
	Int      int
	Uint8    uint8
	Uint16   uint16
	Uint32   uint32
	Uint64   uint64
	Float32  float32
	Float64  float64
	Small    complex64
	Complex  complex128
	Long     string
	Bytes    []byte
	Nil      []int
	Empty    []int
	Nothings []struct{}
	Pair     [2]string
	Many     [9]string
	Map      map[string]int // with one entry, so that its bytes have one order
	Next     *everything
	Time     time.Time
	Binary   netip.Addr
	Text     *big.Int
	Any      any
	Cache    int `storm:"-"`
}

func sample() everything {
	return everything{
		true, -8, -16000, -1 << 31, -1 << 30, 255, 248, 1 << 31, math.MaxUint64, 1.5, math.Pi, 1 + 2i, 3 - 4i,
		strings.Repeat("é", 130), []byte{0, 255}, nil, []int{}, make([]struct{}, 3),
		[2]string{"a", "bc"}, [9]string{1: "d", 8: "ef"}, map[string]int{"g": 7}, &everything{Int: 1, Time: time.Unix(0, 0).UTC()},
		time.Unix(1_700_000_000, 5).In(time.FixedZone("", 3600)), netip.MustParseAddr("192.0.2.1"), big.NewInt(-12345),
		[]any{nil, false, true, int64(-1), uint64(1 << 63), 0.5, "s", []byte{1}, map[string]any{"k": "v"}}, 0,
	}
}

type goldenKey struct {
	Name string
	N    int32
}

// goldenChain returns a table and its two captures, the second with a deletion.
func goldenChain(t fataler) (*Table[goldenKey, everything], []byte) {
	table := newTable[goldenKey, everything](t)
	for i := range 6 {
		table.Insert(goldenKey{user(i), int32(-i)}, uint32(i*6000)).Value = sample()
	}
	whole := capture(t, table, false)
	table.Delete(table.Find(goldenKey{user(1), -1}))
	e := table.Find(goldenKey{user(2), -2})
	e.Value.Int++
	table.SetDeadline(e, 1_700_000_000_000)
	return table, encode(whole, capture(t, table, false))
}

// Once a format is released its file stays, and must load for ever.
func TestGoldenChunks(t *testing.T) {
	want, chain := goldenChain(t)
	for v := 1; v <= version; v++ {
		path := fmt.Sprintf("testdata/v%d.chunks", v)
		if *update && v == version {
			if err := os.WriteFile(path, chain, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		golden, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if v == version && !bytes.Equal(chain, golden) {
			t.Errorf("the encoding no longer matches %s: raise the version", path)
		}
		got := load[goldenKey, everything](t, golden)
		if got.Len() != want.Len() {
			t.Errorf("%s has %d entries, want %d", path, got.Len(), want.Len())
		}
		for w := range want.All() {
			g := got.Find(w.Key)
			if g == nil || g.Group() != w.Group() || g.Deadline() != w.Deadline() || !reflect.DeepEqual(g.Value, w.Value) {
				t.Errorf("%s has %+v, want %+v", path, g, w)
			}
		}
	}
}
