package main

import (
	"hash/crc32"
	"iter"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// readLines returns the lines of a file that are not blank.
func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	return lines, err
}

// words is strings.FieldsSeq, written out like the peers' Inputs.split.
func words(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i := 0; i < len(line); {
			r, size := rune(line[i]), 1
			if r > ' ' && r < utf8.RuneSelf {
				i++
				continue
			}
			if r >= utf8.RuneSelf {
				r, size = utf8.DecodeRuneInString(line[i:])
			}
			if r == ' ' || unicode.IsSpace(r) {
				if i > start && !yield(line[start:i]) {
					return
				}
				start = i + size
			}
			i += size
		}
		if start < len(line) {
			yield(line[start:])
		}
	}
}

// tally sums up some lines or words. What the sources sent must equal what the last bolts got.
type tally struct{ units, checksum uint64 }

func (t *tally) add(other tally, times uint64) {
	t.units += other.units * times
	t.checksum += other.checksum * times
}

func tallyWord(word string) tally { return tally{1, uint64(crc32.ChecksumIEEE([]byte(word)))} }

func tallyWords(line string) (t tally) {
	for word := range strings.FieldsSeq(line) {
		t.add(tallyWord(word), 1)
	}
	return t
}
