package stormyaml

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/internal/config"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

func TestManualListsEverySetting(t *testing.T) {
	const path = "../../docs/configuration.md"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{table(schema.Settings), table(config.TopologySettings())}
	tables := regexp.MustCompile(`(?m)^\| Key \| Default .*\n(\|.*\n)*`)
	if n := len(tables.FindAll(manual, -1)); n != len(want) {
		t.Fatalf("%s has %d tables of keys; want %d", path, n, len(want))
	}
	current := tables.ReplaceAllStringFunc(string(manual), func(string) (next string) {
		next, want = want[0], want[1:]
		return next
	})
	if *update {
		if err := os.WriteFile(path, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != string(manual) {
		t.Errorf("%s is out of date: run go test ./internal/stormyaml -update", path)
	}
}

func table(settings []config.Setting) string {
	var rows strings.Builder
	rows.WriteString("| Key | Default | Range | Meaning |\n|---|---|---|---|\n")
	for _, s := range settings {
		fallback, bounds := "", ""
		if s.Default != "" {
			fallback = "`" + s.Default + "`"
		}
		if s.Max != "" {
			bounds = s.Min + " to " + s.Max
		} else if s.Min != "" {
			bounds = "from " + s.Min
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s | %s |\n", s.Key, fallback, bounds, s.Doc)
	}
	return rows.String()
}
