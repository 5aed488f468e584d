package codec

import (
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type word struct {
	Text string
	Time int64
}

type label string

type scalarSet struct {
	B    bool
	I    int
	I8   int8
	I16  int16
	I32  int32
	I64  int64
	U    uint
	U8   uint8
	U16  uint16
	U32  uint32
	U64  uint64
	F32  float32
	F64  float64
	S    label
	ID   [16]byte
	Pair [2]word
	None [0]string
	Unit struct{}
}

type containers struct {
	Bytes  []byte
	Words  []word
	Nested [][]int16
	Flags  []bool
	Units  []struct{}
	Set    map[string]struct{}
	Index  map[word][]string
	Ptr    **word
	Grid   [3][]*int8
}

type tree struct {
	Name     string
	Children []tree
	Next     *tree
}

type special struct {
	word
	At      time.Time
	C64     complex64
	C128    complex128
	Addr    netip.Addr
	Peers   map[netip.Addr]int
	Big     *big.Int
	URL     url.URL
	Any     any
	Tree    *tree
	Skipped string `storm:"-"`
	cache   *int   `storm:"-"`
}

func planFor[T any](t testing.TB) *Plan[T] {
	t.Helper()
	p, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func rowPlan(t testing.TB, names ...string) *Plan[Row] {
	t.Helper()
	p, err := ForRows(names)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// checkRoutes checks that a batch is the same copied as encoded, and returns it.
func checkRoutes[T any](t rapid.TB, p *Plan[T], sent []T) []T {
	t.Helper()
	copies := append([]T{}, sent...)
	for i := range copies {
		size, err := p.Copy(&copies[i])
		if err != nil {
			t.Fatal(err)
		}
		if p.Flat() && size != p.Size(&sent[i]) {
			t.Fatalf("Copy measures %d, Size %d", size, p.Size(&sent[i]))
		}
		if n := len(p.Append(nil, copies[i:i+1])); n > size+size/2 {
			t.Fatalf("size %d encodes to %d bytes", size, n)
		}
	}
	wire := p.Append([]byte("head"), copies)[len("head"):]
	decoded := make([]T, len(sent))
	if err := p.Decode(decoded, wire); err != nil {
		t.Fatal(err)
	}
	if len(wire) > 0 && p.Decode(make([]T, len(sent)), wire[:len(wire)-1]) == nil {
		t.Fatal("a truncated batch was accepted")
	}
	if p.Decode(make([]T, len(sent)), append(wire, 0)) == nil {
		t.Fatal("a trailing byte was accepted")
	}
	clear(wire)
	if !reflect.DeepEqual(copies, decoded) {
		t.Fatalf("copied  %#v\ndecoded %#v", copies, decoded)
	}
	key, err := p.Key()
	if err != nil {
		t.Fatal(err)
	}
	for i := range copies {
		if key.Hash(&copies[i]) != key.Hash(&decoded[i]) {
			t.Fatalf("the hash of %#v depends on its route", copies[i])
		}
	}
	return decoded
}

func arrivesUnchanged[T any](g *rapid.Generator[T]) func(*testing.T) {
	return func(t *testing.T) {
		p := planFor[T](t)
		rapid.Check(t, func(t *rapid.T) {
			sent := append([]T{}, rapid.SliceOfN(g, 0, 20).Draw(t, "batch")...)
			if got := checkRoutes(t, p, sent); !reflect.DeepEqual(got, sent) {
				t.Fatalf("sent %#v\ngot  %#v", sent, got)
			}
		})
	}
}

func TestPlainValuesArriveUnchanged(t *testing.T) {
	sized := rapid.Map(rapid.IntRange(0, 2*long), func(n int) string { return strings.Repeat("0123456", n)[n : 2*n] })
	t.Run("strings", arrivesUnchanged(rapid.OneOf(sized, rapid.String())))
	t.Run("scalars", arrivesUnchanged(rapid.Make[scalarSet]()))
	t.Run("containers", arrivesUnchanged(rapid.Make[containers]()))
	t.Run("zero", arrivesUnchanged(rapid.Just(containers{})))
	t.Run("empty", arrivesUnchanged(rapid.Just(containers{Bytes: []byte{}, Words: []word{}, Set: map[string]struct{}{}})))
	t.Run("trees", arrivesUnchanged(trees(3)))
	t.Run("nothing", arrivesUnchanged(rapid.Just(struct{}{})))
}

func trees(depth int) *rapid.Generator[tree] {
	return rapid.Custom(func(t *rapid.T) tree {
		v := tree{Name: rapid.String().Draw(t, "name")}
		if depth > 0 {
			v.Children = rapid.SliceOfN(trees(depth-1), 0, 2).Draw(t, "children")
			v.Next = rapid.Ptr(trees(depth-1), true).Draw(t, "next")
		}
		return v
	})
}

func dynamicValues(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.SampledFrom([]any{nil, []int(nil), []byte(nil), map[label]int(nil), math.Inf(1)}),
		rapid.Bool().AsAny(), rapid.Int16().AsAny(), rapid.Uint64().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
		rapid.Make[[]byte]().AsAny(), rapid.Make[[]float32]().AsAny(), rapid.Make[map[label][2]uint8]().AsAny(),
	}
	if depth > 0 {
		inner := dynamicValues(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

var specials = rapid.Custom(func(t *rapid.T) special {
	offset := rapid.OneOf(rapid.SampledFrom([]int{0, 3600, 19800, -50400}), rapid.IntRange(-1e5, 1e5)).Draw(t, "offset")
	addr := netip.AddrFrom16(rapid.Make[[16]byte]().Draw(t, "addr"))
	re, im := rapid.Float32().Draw(t, "re"), rapid.Float32().Draw(t, "im")
	return special{
		word:    rapid.Make[word]().Draw(t, "word"),
		At:      time.Unix(rapid.Int64Range(-1<<50, 1<<50).Draw(t, "s"), rapid.Int64Range(0, 1e9).Draw(t, "ns")).In(time.FixedZone("X", offset)),
		C64:     complex(re, im),
		C128:    complex128(complex(im, re)),
		Addr:    addr,
		Peers:   map[netip.Addr]int{addr: 1, {}: 2},
		Big:     new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(t, "big")|1), 70),
		URL:     url.URL{Scheme: "https", User: url.UserPassword("a", "b"), Host: "example.com", Path: "/" + rapid.StringMatching(`[a-z ]*`).Draw(t, "path")},
		Any:     dynamicValues(2).Draw(t, "any"),
		Tree:    rapid.Ptr(trees(1), true).Draw(t, "tree"),
		Skipped: "local",
		cache:   new(1),
	}
})

func TestSpecialValuesArriveEquivalent(t *testing.T) {
	p := planFor[special](t)
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.SliceOfN(specials, 1, 4).Draw(t, "batch")
		for i, got := range checkRoutes(t, p, sent) {
			want := sent[i]
			_, gotOffset := got.At.Zone()
			_, wantOffset := want.At.Zone()
			if !got.At.Equal(want.At) || gotOffset != wantOffset {
				t.Fatalf("sent %v, got %v", want.At, got.At)
			}
			want.At, want.Any, want.Skipped, want.cache = got.At, got.Any, "", nil
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("want %#v\ngot  %#v", want, got)
			}
		}
	})
}

func TestRowsArriveTheSameByEitherRoute(t *testing.T) {
	p := rowPlan(t, "a", "b", "c")
	rows := rapid.Map(rapid.SliceOfN(dynamicValues(3), 3, 3), func(values []any) Row { return Row{Values: values} })
	rapid.Check(t, func(t *rapid.T) { checkRoutes(t, p, rapid.SliceOfN(rows, 0, 5).Draw(t, "batch")) })
}
