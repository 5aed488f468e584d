package file_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/connector/file"
	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func input(t *testing.T, text string) string { return write(t, filepath.Join(t.TempDir(), "in"), text) }

// contents returns a folder's files as "name:text".
func contents(t *testing.T, folder string) (files []string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, entry.Name()+":"+string(text))
	}
	return files
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":            "a\n\né\n",
		"no final newline": "a\n\né",
		"CRLF and a BOM":   "\uFEFFa\r\n\r\né\r\n",
		"UTF-16":           "\xff\xfea\x00\n\x00\n\x00\xe9\x00\n\x00",
	} {
		var got *stormtest.Collected[string]
		stormtest.Run(t, func(topology *storm.Topology) error {
			got = stormtest.Collect(storm.AddSpout(topology, "lines", file.Lines(input(t, text)), storm.Parallelism(2)).Global(), "got")
			return nil
		})
		if lines := slices.Sorted(slices.Values(got.Values())); !slices.Equal(lines, []string{"", "a", "é"}) {
			t.Errorf("%s: got %q", name, lines)
		}
	}
}

func TestLinesNamesWhatIsWrong(t *testing.T) {
	for want, path := range map[string]string{
		"ship it with --file": filepath.Join(t.TempDir(), "missing"),
		"is a folder":         t.TempDir(),
		"line 2 of":           input(t, "short\n"+strings.Repeat("long ", 300)),
	} {
		err := storm.Run(t.Context(), func(topology *storm.Topology) error {
			storm.AddSpout(topology, "lines", file.Lines(path))
			return nil
		}, storm.WithSetting("topology.max.tuple.bytes", 1024), storm.WithLogger(slog.New(slog.DiscardHandler)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRate(t *testing.T) {
	path := input(t, strings.Repeat("line\n", 10_000))
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddSpout(topology, "lines", file.Lines(path, file.Rate(500)), storm.Parallelism(2))
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(4 * time.Second)
		if emitted := c.Report()["lines"].Emitted; emitted < 1990 || emitted > 2020 {
			t.Errorf("%d lines in four seconds", emitted)
		}
	})
}

func columns(row []string) []string { return row }

func TestTSVAppendsWholeRows(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "a%2Fb-0.tsv"), "kept\t1\n"+strings.Repeat("torn", 2000))
	stormtest.Run(t, func(topology *storm.Topology) error {
		rows := stormtest.Feed(topology, "rows", []string{"tab\there", "new\nline"}, []string{`back\slash`})
		storm.AddSink(rows.Global(), "a/b", file.TSV(folder, columns))
		return nil
	})
	if got, want := contents(t, folder), "a%2Fb-0.tsv:kept\t1\ntab\\there\tnew\\nline\nback\\slash\n"; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableReplacesAnEarlierRun(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"table-0.tsv", "table-1.tsv", "table-2.tsv", "notes.tsv"} {
		write(t, filepath.Join(folder, name), "old\t0\n")
	}
	stormtest.Run(t, func(topology *storm.Topology) error {
		rows := stormtest.Feed(topology, "rows", []string{"b", "1"}, []string{"a", "1"}, []string{"b", "2"})
		storm.AddSink(rows.Global(), "table", file.Table(folder, columns))
		return nil
	})
	if got, want := contents(t, folder), []string{"notes.tsv:old\t0\n", "table-0.tsv:a\t1\nb\t2\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
