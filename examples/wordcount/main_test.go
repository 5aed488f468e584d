package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func TestWordCount(t *testing.T) {
	text, err := os.ReadFile("sample.txt")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int{}
	for word := range strings.FieldsSeq(string(text)) {
		want[word]++
	}

	// At two lines a second, some totals are reported on ticks and then overtaken.
	output := t.TempDir()
	stormtest.Run(t, wordCount, storm.WithSetting("input", "sample.txt"), storm.WithSetting("output", output), storm.WithSetting("rate", 2))

	got := map[string]int{}
	parts, _ := filepath.Glob(filepath.Join(output, "*.tsv"))
	for _, part := range parts {
		rows, err := os.ReadFile(part)
		if err != nil {
			t.Fatal(err)
		}
		for row := range strings.Lines(string(rows)) {
			word, total, _ := strings.Cut(strings.TrimSuffix(row, "\n"), "\t")
			n, _ := strconv.Atoi(total)
			got[word] += n
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestCounterReportsEachWordOnce(t *testing.T) {
	got := stormtest.Bolt(t, newCounter, []Word{{"sea"}, {"sky"}, {"sea"}})
	if want := []Total{{"sea", 2}, {"sky", 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
