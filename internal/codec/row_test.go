package codec

import (
	"slices"
	"testing"
)

func TestRowGetters(t *testing.T) {
	names := []string{"word", "count", "whole", "ratio", "huge", "none"}
	row := Row{Values: []any{"storm", 3, 4.0, 0.5, uint64(1 << 63), nil}}
	if _, err := rowPlan(t, names...).Copy(&row); err != nil {
		t.Fatal(err)
	}
	row.Fields()[0] = "changed"
	if !slices.Equal(row.Fields(), names) {
		t.Errorf("Fields = %q", row.Fields())
	}
	if v, ok := row.Get("count"); !ok || v != int64(3) {
		t.Errorf("Get(count) = %#v, %t", v, ok)
	}
	if _, ok := row.Get("missing"); ok {
		t.Error("Get found a missing field")
	}
	if s, err := row.Text("word"); err != nil || s != "storm" {
		t.Errorf("Text(word) = %q, %v", s, err)
	}
	row.Values[1] = int8(3) // as a bolt might set it
	for name, want := range map[string]int64{"count": 3, "whole": 4} {
		if n, err := row.Int(name); err != nil || n != want {
			t.Errorf("Int(%s) = %d, %v", name, n, err)
		}
	}
	for name, want := range map[string]float64{"count": 3, "ratio": 0.5, "huge": 1 << 63} {
		if f, err := row.Float(name); err != nil || f != want {
			t.Errorf("Float(%s) = %g, %v", name, f, err)
		}
	}

	_, err := row.Int("ratio")
	wantError(t, err, "field ratio holds the number 0.5, not a whole number")
	_, err = row.Int("huge")
	wantError(t, err, "fits an int64")
	_, err = row.Float("word")
	wantError(t, err, "field word holds a string, not a number")
	_, err = row.Text("none")
	wantError(t, err, "field none holds nil, not a string")
	_, err = row.Text("Word")
	wantError(t, err, `did you mean "word"?`)
}

func TestRefusedRows(t *testing.T) {
	p := rowPlan(t, "a", "b")
	_, err := p.Copy(&Row{Values: []any{1}})
	wantError(t, err, "the row has 1 values, but its stream declares 2 fields (a, b)")
	_, err = p.Copy(&Row{Values: []any{1, word{}}})
	wantError(t, err, "field b holds a value of type codec.word")
}
