package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func expectLines(t *testing.T, folder, pattern string, want []string) {
	t.Helper()
	if got := readLines(t, folder, pattern); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s:\n got %q\nwant %q", pattern, got, want)
	}
}

func readLines(t *testing.T, folder, pattern string) (lines []string) {
	t.Helper()
	parts, _ := filepath.Glob(filepath.Join(folder, pattern))
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestEventTimeThroughFailures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bad := []string{"key time", "1700000000000", "home 1.5", "home", "home 1\tcart 2"}
	lines, late := slices.Concat(bad, []string{"", "  "}), []string{"home  1731536000000"}
	lines = append(lines, late...)
	counts, highest := map[string]int{}, 0
	for i := range 2000 {
		key, at := []string{"home", "cart", "help"}[random.IntN(3)], 1700000000000+100*(i-random.IntN(30))
		line := fmt.Sprint(key, " ", at)
		if lines = append(lines, line); at < highest-2000 {
			late = append(late, line)
			continue
		}
		highest = max(highest, at)
		for end := (at + 4999) / 5000 * 5000; end-10000 < at; end += 5000 {
			counts[fmt.Sprintf("%d\t%d\t%s", end-10000, end, key)]++
		}
	}
	var rows []string
	for window, n := range counts {
		rows = append(rows, fmt.Sprint(window, "\t", n))
	}

	input, output := filepath.Join(t.TempDir(), "events"), t.TempDir()
	if err := os.WriteFile(input, []byte(strings.Join(lines, "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	stormtest.Drive(t, windows, func(c *stormtest.Cluster) {
		for i, component := range []string{"count", "clock", "lines", "counts", "late"} {
			c.Advance(1300 * time.Millisecond)
			c.Restart(component)
			c.Advance(1300 * time.Millisecond)
			c.Rescale("count", 1+2*i%5)
		}
		c.Finish()
	}, storm.WithSetting("input", input), storm.WithSetting("output", output), storm.WithSetting("rate", 150))
	expectLines(t, output, "*.tsv", rows)
	expectLines(t, output, "*.late", late)
	expectLines(t, output, "*.bad", bad)
}

func TestProcessingTime(t *testing.T) {
	for slide, windowsPerEvent := range map[string]int{"4s": 1, "2s": 2} {
		output := t.TempDir()
		stormtest.Run(t, windows, storm.WithSetting("input", "sample.txt"), storm.WithSetting("output", output),
			storm.WithSetting("time", "processing"), storm.WithSetting("rate", 1), storm.WithSetting("length", "4s"), storm.WithSetting("slide", slide))
		total, ends := 0, map[int]bool{}
		for _, row := range readLines(t, output, "*.tsv") {
			var start, end, n int
			var key string
			if _, err := fmt.Sscan(row, &start, &end, &key, &n); err != nil || end-start != 4000 {
				t.Errorf("row %q: %v", row, err)
			}
			total, ends[end] = total+n, true
		}
		if total != 10*windowsPerEvent || len(ends) < 2 {
			t.Errorf("sliding by %s, the counts of %d windows add up to %d", slide, len(ends), total)
		}
	}
}
