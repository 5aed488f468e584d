package codec

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func hashOf[T any](t *testing.T, v T, fields ...string) uint64 {
	t.Helper()
	return hashWith(t, planFor[T](t), v, fields...)
}

func hashWith[T any](t *testing.T, p *Plan[T], v T, fields ...string) uint64 {
	t.Helper()
	if _, err := p.Copy(&v); err != nil {
		t.Fatal(err)
	}
	return keyOf(t, p, fields...).Hash(&v)
}

// The goldens come from a separate implementation of the package comment, on
// the reference XXH3. They must never change.
func TestHashesAreFixedAndByValue(t *testing.T) {
	type inner struct{ N int32 }
	type outer struct {
		Local string `storm:"-"`
		S     string
		*inner
	}
	var (
		full    = outer{"x", "storm", &inner{5}}
		rows    = rowPlan(t, "n", "s")
		row     = Row{Values: []any{5, "storm"}}
		instant = time.Unix(1_700_000_000, 5)
	)
	for golden, hashes := range map[uint64][]uint64{
		0x2d06800538d394c2: {hashOf(t, ""), hashOf(t, []byte(nil)), hashOf(t, [0]byte{}), hashOf(t, netip.Addr{})},
		0x8a5e0a9570a5cbef: {
			hashOf(t, "storm"), hashOf(t, []byte("storm")), hashOf(t, [5]byte([]byte("storm"))), hashOf(t, new(label("storm"))),
			hashOf(t, word{Text: "storm"}, "Text"), hashOf(t, struct{ A string }{"storm"}), hashOf(t, &full, "S"),
			hashOf[any](t, []byte("storm")), hashWith(t, rows, row, "s"),
		},
		0x0a835f42d18c66e9: {hashOf(t, strings.Repeat("0123456789", 6))},
		0x4f71a4f498fa41a2: {hashOf(t, strings.Repeat("0123456789", 300))},
		0xe220a8397b1dcdaf: {hashOf(t, 0), hashOf(t, 0.0), hashOf(t, math.Copysign(0, -1)), hashOf(t, false), hashOf[any](t, false)},
		0x910a2dec89025cc1: {hashOf(t, 1), hashOf(t, true), hashOf[any](t, true)},
		0x63033b0ca389c35a: {
			hashOf(t, int32(5)), hashOf(t, uint8(5)), hashOf(t, uint16(5)), hashOf(t, 5.0), hashOf(t, float32(5)), hashOf(t, 5+0i),
			hashOf(t, word{Time: 5}, "Time"), hashOf(t, full, "N"), hashOf[any](t, 5.0), hashWith(t, rows, row, "n"),
		},
		0x16b1cba95fc60262: {hashOf(t, -5), hashOf(t, int8(-5)), hashOf(t, int16(-5)), hashOf(t, -5.0), hashOf[any](t, -5)},
		0x481ec0a212a9f3db: {hashOf(t, uint64(1<<63)), hashOf(t, float64(1<<63)), hashOf[any](t, uint64(1<<63))},
		0xd6dab18e1392608a: {hashOf(t, 1.5), hashOf(t, float32(1.5))},
		0xe4e38cb20364ee2e: {hashOf(t, 1e30)},
		0xc72971d82e15bb46: {hashOf(t, math.NaN()), hashOf(t, -float32(math.NaN()))},
		0x52ae55985de9ded5: {
			hashOf(t, word{"storm", 5}), hashOf(t, word{"storm", 5}, "Text", "Time"), hashOf(t, []any{"storm", 5}),
			hashOf[any](t, []any{"storm", 5}), hashOf(t, full), hashOf(t, full, "S", "N"), hashWith(t, rows, row, "s", "n"),
			hashWith(t, rows, Row{Values: []any{"storm", 5}}),
		},
		0x15cceeb93d25a710: {hashOf(t, [3]any{"storm", 5, nil})},
		0xc8ee777e29772614: {hashOf(t, map[string]int{"a": 1, "b": 2}), hashOf[any](t, map[string]float64{"b": 2, "a": 1})},
		0xd054ad74dcb83b56: {hashOf(t, instant), hashOf(t, instant.In(time.FixedZone("", 3600))), hashOf(t, 1_700_000_000+5i)},
		0: {
			hashOf[any](t, nil), hashOf[*int](t, nil), hashOf(t, outer{}, "N"), hashOf(t, []int{}), hashOf(t, map[int]int(nil)),
		},
	} {
		for i, h := range hashes {
			if h != golden {
				t.Errorf("value %d of %#016x hashes to %#016x", i, golden, h)
			}
		}
	}
}

func TestOwnersHoldEvenContiguousRanges(t *testing.T) {
	if got := KeyGroup(0x8a5e0a9570a5cbef); got != 0x8a5e>>1 {
		t.Errorf("KeyGroup = %#x", got)
	}
	for _, tasks := range []int{1, 3, 1000, KeyGroups} {
		owners, counts := make([]int, KeyGroups), make([]int, tasks)
		for group := range owners {
			owners[group] = Owner(uint32(group), tasks)
			counts[owners[group]]++
		}
		if !slices.IsSorted(owners) || slices.Max(counts)-slices.Min(counts) > 1 {
			t.Errorf("%d tasks: ranges are broken or uneven", tasks)
		}
	}
}

func TestUnknownKeyFields(t *testing.T) {
	_, err := planFor[word](t).Key("text")
	wantError(t, err, `no field "text": its fields are Text, Time; did you mean "Text"?`)
	_, err = planFor[string](t).Key("Text")
	wantError(t, err, "string has no field", "use the whole value")
	_, err = planFor[special](t).Key("Skipped")
	wantError(t, err, `no field "Skipped"`)
}
