package file

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/stormcell-io/stormcell/storm"
)

// TableSink keeps the latest row for each key in a file. Make one with [Table].
type TableSink[T any] struct {
	task    *storm.Task
	folder  string
	columns func(T) []string
	rows    map[string][]string
	saved   bool
}

// Table returns a sink that keeps the latest row for each value of the first column, so its input should be grouped
// by that. Each task replaces its file, named as for [TSV], when the input ends and on any tick. The files of an
// earlier run are replaced with them.
//
// The rows are kept in memory, and are lost with the worker.
func Table[T any](folder string, columns func(T) []string) func(*storm.Task) (*TableSink[T], error) {
	return func(t *storm.Task) (*TableSink[T], error) {
		return &TableSink[T]{task: t, folder: folder, columns: columns, rows: map[string][]string{}}, makeFolder(folder)
	}
}

// Process implements [storm.Sink].
func (s *TableSink[T]) Process(v T) error {
	row := s.columns(v)
	if len(row) == 0 {
		return storm.Final(errors.New("a row has no columns: give it at least its key"))
	}
	s.rows[row[0]], s.saved = row, false
	return nil
}

// Tick saves the table if it has changed.
func (s *TableSink[T]) Tick() error { return s.save() }

// Finish saves the table.
func (s *TableSink[T]) Finish() error { return s.save() }

func (s *TableSink[T]) save() error {
	if s.saved {
		return nil
	}
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		text = appendRow(text, s.rows[key])
	}
	t := s.task
	if err := renameio.WriteFile(partPath(s.folder, t.Component, t.Index), text, 0o666); err != nil {
		return err
	}
	// An earlier run may have had more tasks.
	for extra := t.Count; t.Index == 0; extra++ {
		if err := os.Remove(partPath(s.folder, t.Component, extra)); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
	}
	s.saved = true
	return nil
}
