package file

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/stormcell-io/stormcell/storm"
)

// TableSink keeps the latest row for each key in a file. Make one with [Table].
type TableSink[T any] struct {
	task    *storm.Task
	folder  string
	columns func(T) []string
	rows    storm.State[string, string] `state:"rows"`
	saved   bool
}

// Table returns a sink that keeps the latest row for each value of the first column, so its input should be grouped
// by that. Each task replaces its file, named as for a [Sink], when the input ends and on any tick. The files of an
// earlier run are replaced with them.
//
// The rows are state, so the topology has epochs.
func Table[T any](folder string, columns func(T) []string) func(*storm.Task) (*TableSink[T], error) {
	return func(t *storm.Task) (*TableSink[T], error) {
		return &TableSink[T]{task: t, folder: folder, columns: columns}, makeFolder(folder)
	}
}

// Process implements [storm.Sink].
func (s *TableSink[T]) Process(v T) error {
	row := s.columns(v)
	if len(row) == 0 {
		return storm.Final(errors.New("a row has no columns: give it at least its key"))
	}
	s.rows.Put(row[0], string(appendRow(nil, row)))
	s.saved = false
	return nil
}

// Restore saves the table if its input had ended, since the folder or the number of tasks may have changed.
func (s *TableSink[T]) Restore(from storm.Restored) error {
	if from.Finished {
		return s.save()
	}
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
	rows := make([]string, 0, s.rows.Len())
	for _, row := range s.rows.All() {
		rows = append(rows, row)
	}
	slices.Sort(rows)
	t := s.task
	if err := renameio.WriteFile(partPath(s.folder, t.Component, t.Index, "tsv"), []byte(strings.Join(rows, "")), 0o666); err != nil {
		return err
	}
	// An earlier run may have had more tasks.
	for extra := t.Count; t.Index == 0; extra++ {
		if err := os.Remove(partPath(s.folder, t.Component, extra, "tsv")); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
	}
	s.saved = true
	return nil
}
