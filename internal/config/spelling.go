package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// CheckSpelling joins a [KeyError], with a suggestion, for each key of values that is a near miss of a known one.
func CheckSpelling(values Values, known []string) error {
	outlines := make([]string, len(known))
	for i, key := range known {
		outlines[i] = outline(key)
	}
	var errs []error
	for _, key := range values.Keys() {
		if slices.Contains(known, key) {
			continue
		}
		if meant := nearest(outline(key), known, outlines); meant != "" {
			errs = append(errs, Errorf(key, "is not a setting: did you mean %s?", meant))
		}
	}
	return errors.Join(errs...)
}

// outline drops what people get wrong without making a typo: case, separators and the unit at the end.
func outline(key string) string {
	words := strings.FieldsFunc(strings.ToLower(key), func(r rune) bool { return strings.ContainsRune("._- ", r) })
	if last := len(words) - 1; last > 0 && (units[words[last]] != unit{} || words[last] == "mb") {
		words = words[:last]
	}
	return strings.Join(words, "")
}

func nearest(typed string, known, outlines []string) string {
	best, bestDistance := "", 0
	for i, candidate := range outlines {
		// Short names get little slack, or topology.tags would be taken for topology.tasks.
		_, name, _ := strings.Cut(known[i], ".")
		slack := 1
		if len(name) >= 10 || len(typed) == len(candidate) && sameLetters(typed, candidate) {
			slack = 2
		}
		if len(typed) > len(candidate)+slack || len(typed) < len(candidate)-slack {
			continue
		}
		if d := levenshtein.ComputeDistance(typed, candidate); d <= slack && (best == "" || d < bestDistance) {
			best, bestDistance = known[i], d
		}
	}
	return best
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
