package state

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/storm/store"
)

func TestChangingOnePercentCapturesUnderFivePercent(t *testing.T) {
	const n, epochs = 20_000, 400
	table := counts(t, n)
	whole, total, links := len(encode(capture(t, table, false))), 0, 0
	for epoch := range epochs {
		for i := epoch % 100; i < n; i += 100 {
			table.Change(table.Find(user(i)))
		}
		c := capture(t, table, false)
		size := len(encode(c))
		if total, links = total+size, links+1; c.Full() {
			links = 0
		} else if size > whole/20 || links > maxLinks {
			t.Fatalf("capture %d of a chain takes %d of %d bytes", links, size, whole)
		}
	}
	if mean := total / epochs; mean > whole/20 {
		t.Errorf("with the full ones, a capture takes %d of %d bytes", mean, whole)
	}
}

func TestNoChangeIsNoCapture(t *testing.T) {
	table := counts(t, 10)
	capture(t, table, false)
	table.Delete(table.Insert("fleeting", 0))
	if c := capture(t, table, false); c != nil {
		t.Errorf("captured %q", encode(c))
	}
}

func TestChainsStayShort(t *testing.T) {
	for name, test := range map[string]struct{ heavy, limit int }{
		"a light change": {0, maxLinks + 1},
		"a heavy one":    {1 << 20, 5},
	} {
		table := newTable[int, string](t)
		for i := range 10_000 {
			table.Insert(i, 0)
		}
		table.Find(0).Value = strings.Repeat("x", test.heavy)
		capture(t, table, false)
		for links := 1; ; links++ {
			if table.Change(table.Find(0)); capture(t, table, false).Full() {
				break
			}
			if links == test.limit {
				t.Fatalf("%s: no full capture in %d", name, links)
			}
		}
	}
}

func TestChunksAreCutAndStandAlone(t *testing.T) {
	table := newTable[int, string](t)
	for i := range 100 {
		table.Insert(i, 0).Value = strings.Repeat("x", 100<<10)
	}
	table.Find(50).Value = strings.Repeat("y", chunkBytes+1)
	entries := 0
	for _, chunk := range slices.Collect(capture(t, table, false).Chunks()) {
		n := load[int, string](t, chunk).Len()
		if entries += n; len(chunk) > chunkBytes && n > 1 {
			t.Errorf("a chunk of %d entries takes %d bytes", n, len(chunk))
		}
	}
	if entries != 100 {
		t.Errorf("the chunks hold %d entries", entries)
	}
}

func TestCaptureIsDetached(t *testing.T) {
	type value struct {
		List  []int
		Map   map[string]int
		Ref   *int
		Any   any
		Cache int `storm:"-"`
	}
	fresh := func() value { return value{[]int{1}, map[string]int{"a": 1}, new(1), []any{"a"}, 0} }
	table := newTable[int, value](t)
	v := &table.Insert(0, 0).Value
	*v = fresh()
	v.Cache = 7
	c := capture(t, table, false)
	v.List[0], v.Map["a"], *v.Ref, v.Any.([]any)[0] = 2, 2, 2, "b"
	if got := load[int, value](t, encode(c)).Find(0).Value; !reflect.DeepEqual(got, fresh()) || v.Cache != 7 {
		t.Errorf("loaded %+v, and left %+v", got, *v)
	}
}

type unmarshalable struct{ broken bool }

func (*unmarshalable) UnmarshalText([]byte) error { return nil }

func (u unmarshalable) MarshalText() ([]byte, error) {
	if u.broken {
		return nil, errors.New("out of ink")
	}
	return nil, nil
}

func TestFailedCaptureLosesNothing(t *testing.T) {
	type value struct {
		N    int
		Next *value
		Any  any
		Self unmarshalable
	}
	cycle := &value{}
	cycle.Next = cycle
	for cause, bad := range map[string]value{"cyclic": *cycle, "field Any": {Any: t.Name}, "out of ink": {Self: unmarshalable{true}}} {
		table := newTable[int, value](t)
		for i := range 10 {
			table.Insert(i, 0)
		}
		whole := capture(t, table, false)
		for k, v := range []value{{N: 1}, bad} {
			table.Find(k).Value = v
			table.Change(table.Find(k))
		}
		_, err := table.Capture(false)
		wantError(t, err, `key "1"`, cause)
		table.Find(1).Value = value{}
		if got := load[int, value](t, encode(whole, capture(t, table, false))).Find(0).Value.N; got != 1 {
			t.Errorf("%s: the change before the bad one was lost", cause)
		}
	}
}

func TestEntryMustFitAChunk(t *testing.T) {
	text := strings.Repeat("x", store.MaxChunkBytes)
	table := newTable[string, string](t)
	table.Insert("small", 0)
	e := table.Insert("large", 0)
	e.Value = text[20:]
	_, err := table.Capture(false)
	wantError(t, err, `key "large"`, "64 MiB")

	e.Value = text[1000:]
	largest := 0
	for chunk := range capture(t, table, false).Chunks() {
		largest = max(largest, len(chunk))
	}
	if largest < len(e.Value) || largest > store.MaxChunkBytes {
		t.Errorf("the largest chunk takes %d bytes", largest)
	}
}
