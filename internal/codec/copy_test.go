package codec

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
)

func copyOf[T any](t *testing.T, v T) (T, error) {
	t.Helper()
	_, err := planFor[T](t).Copy(&v)
	return v, err
}

func copyError[T any](t *testing.T, v T) error {
	t.Helper()
	_, err := copyOf(t, v)
	return err
}

func TestCopySharesAndChangesNothing(t *testing.T) {
	type part struct {
		Bytes []byte
		Any   any
		Big   big.Int
		Local int `storm:"-"`
	}
	type whole struct {
		Ptr   *part
		Slice []part
		Map   map[int]*part
	}
	newPart := func() *part {
		return &part{[]byte{1}, map[string]any{"k": []any{1, []byte{1}}}, *big.NewInt(1), 1}
	}
	build := func() whole { return whole{newPart(), []part{*newPart()}, map[int]*part{0: newPart()}} }

	original := build()
	c, err := copyOf(t, original)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range []*part{c.Ptr, &c.Slice[0], c.Map[0]} {
		if p.Local != 0 {
			t.Error("a skipped field was copied")
		}
		m := p.Any.(map[string]any)
		list := m["k"].([]any)
		p.Bytes[0], p.Big.Bits()[0], list[1].([]byte)[0], list[0], m["new"] = 2, 2, 2, 2, 2
	}
	clear(c.Map)
	if !reflect.DeepEqual(original, build()) {
		t.Errorf("the original became %+v", original)
	}
}

func TestDynamicValuesAreNormalized(t *testing.T) {
	for _, c := range []struct{ sent, want any }{
		{uint8(7), int64(7)},
		{time.Second, int64(1e9)},
		{uint64(math.MaxInt64), int64(math.MaxInt64)},
		{uint64(1 << 63), uint64(1 << 63)},
		{float32(0.5), 0.5},
		{label("a"), "a"},
		{[2]byte{1, 2}, []byte{1, 2}},
		{[]int(nil), []any(nil)},
		{[]int{}, []any{}},
		{map[label][]int{"a": {1}}, map[string]any{"a": []any{int64(1)}}},
		{
			[]json.Number{"-3", "9223372036854775808", "3.0", "100000000000000000000"},
			[]any{int64(-3), uint64(1 << 63), 3.0, 1e20},
		},
	} {
		if got, err := copyOf(t, c.sent); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%#v became %#v, %v", c.sent, got, err)
		}
	}
}

func TestTimesLoseOnlyWhatIsLocal(t *testing.T) {
	now := time.Now().In(time.FixedZone("IST", 19800))
	if got, _ := copyOf(t, now); got.Format(time.RFC3339Nano) != now.Format(time.RFC3339Nano) {
		t.Errorf("%v became %v", now, got)
	}
	if got, _ := copyOf(t, time.Now()); strings.Contains(got.String(), "m=") {
		t.Errorf("%v has a monotonic reading", got)
	}
	if got, _ := copyOf(t, time.Time{}); got != (time.Time{}) {
		t.Errorf("the zero time became %#v", got)
	}
}

var errBroken = errors.New("broken")

// fickle marshals to the name of the step at which it should go wrong.
type fickle struct{ step string }

func (f fickle) MarshalText() ([]byte, error) {
	if f.step == "marshal" {
		return nil, errBroken
	}
	return []byte(f.step), nil
}

func (f *fickle) UnmarshalText(text []byte) error {
	switch string(text) {
	case "unmarshal":
		return errBroken
	case "panic":
		panic("boom")
	}
	f.step = strings.TrimPrefix(string(text), "re")
	return nil
}

func TestRefusedValues(t *testing.T) {
	type inner struct{ V any }
	type outer struct{ List []inner }
	wantError(t, copyError(t, outer{[]inner{{[]any{word{}}}}}), "field List.V holds a value of type codec.word")
	for _, v := range []any{new(1), map[int]int{}, uintptr(1), 1i, time.Time{}, Row{}, make(chan int)} {
		wantError(t, copyError(t, v), "it holds a value of type")
	}
	for _, n := range []json.Number{"", "x", "1e999", "123456789012345678901234567890"} {
		wantError(t, copyError[any](t, n), "send it as a string")
	}
	now := time.Now()
	wantError(t, copyError(t, map[time.Time]int{now: 1, now.Round(0): 2}), "keys that differ only in what is not sent")

	wantError(t, copyError(t, fickle{"marshal"}), "codec.fickle that fails to marshal: broken")
	wantError(t, copyError(t, fickle{"unmarshal"}), "fails to unmarshal what it marshaled: broken")
	wantError(t, copyError(t, fickle{"remarshal"}), "fails to marshal what it unmarshaled: broken")
	wantError(t, copyError(t, fickle{"panic"}), "panic: boom")

	p := planFor[fickle](t)
	wantError(t, p.Decode(make([]fickle, 1), p.Append(nil, []fickle{{"marshal"}})), "the sender failed to marshal")
}

func TestLimits(t *testing.T) {
	chain := func(depth int) (head *tree) {
		for range depth {
			head = &tree{Next: head}
		}
		return head
	}
	checkRoutes(t, planFor[*tree](t), []*tree{chain(MaxDepth)})

	ring := &tree{}
	ring.Next = ring
	loop := map[string]any{}
	loop["self"] = []any{loop}

	// Each doubles 60 times over, and nests well within MaxDepth.
	shared, sharedAny := tree{Name: strings.Repeat("x", 4096)}, any(strings.Repeat("x", 4096))
	for range 60 {
		shared, sharedAny = tree{Children: []tree{shared, shared}}, []any{sharedAny, sharedAny}
	}

	for name, c := range map[string]struct{ got, want error }{
		"chain":          {copyError(t, chain(MaxDepth+1)), errTooDeep},
		"ring":           {copyError(t, ring), errTooDeep},
		"dynamic loop":   {copyError[any](t, loop), errTooDeep},
		"typed loop":     {copyError(t, loop), errTooDeep},
		"shared":         {copyError(t, shared), errTooLarge},
		"shared dynamic": {copyError(t, sharedAny), errTooLarge},
		"empty elements": {copyError(t, make([]struct{}, math.MaxInt)), errTooLarge},
		"string":         {copyError(t, strings.Repeat("x", MaxSize)), errTooLarge},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
