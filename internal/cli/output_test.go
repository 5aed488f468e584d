package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOutputCannotSteerTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\x7f\u009b\u202e\tb\nc é"
	var out strings.Builder
	a := app{stdout: safeWriter{&out}}

	if err := a.show(nil, table{{hostile, ""}}.write); err != nil {
		t.Fatal(err)
	}
	if want := `a\u001b[2J\u000d\u007f\u009b\u202e\u0009b\u000ac é  -` + "\n"; out.String() != want {
		t.Errorf("the table is %q; want %q", out.String(), want)
	}

	out.Reset()
	a.json = true
	if err := a.show(hostile, nil); err != nil {
		t.Fatal(err)
	}
	var decoded string
	if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || decoded != hostile || strings.ContainsAny(out.String(), "\x1b\x7f\u009b\u202e") {
		t.Errorf("the JSON is %q, which reads as %q, %v", out.String(), decoded, err)
	}
}
