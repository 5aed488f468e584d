package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/vbauerster/mpb/v8/decor"
)

// safeWriter escapes control characters, other than line breaks and tabs, so that nothing a user or a worker wrote can
// steer the terminal. Each write must end on a whole character.
type safeWriter struct{ raw io.Writer }

func (w safeWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.raw, escape(strings.ReplaceAll(string(p), "\r\n", "\n"), "\n\t"))
	return len(p), err
}

// escape spells out control characters except those in keep. It spells them as JSON does, so JSON stays valid.
func escape(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// oneLine makes text safe for a table's cell.
func oneLine(text string) string { return escape(text, "") }

// show prints result as JSON if that was asked for, and otherwise whatever text writes.
func (a *app) show(result any, text func(w io.Writer)) error {
	if a.json {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	var page strings.Builder
	text(&page)
	_, err := io.WriteString(a.stdout, page.String())
	return err
}

func (a *app) note(notes []string) {
	for _, note := range notes {
		fmt.Fprintf(a.stderr, "Note: %s\n", note)
	}
}

// A table is rows of cells, the first of them its header.
type table [][]any

func (t *table) add(cells ...any) { *t = append(*t, cells) }

func (t table) write(w io.Writer) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = oneLine(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
}

// indented sets every line of text off by two spaces.
func indented(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\n", "\n  ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func size(bytes uint64) string {
	if bytes < 1<<10 {
		return fmt.Sprint(bytes, " B")
	}
	return fmt.Sprintf("% .1f", decor.SizeB1024(bytes))
}

func since(t time.Time) time.Duration { return max(0, time.Since(t).Round(time.Second)) }
