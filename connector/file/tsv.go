package file

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/stormcell-io/stormcell/storm"
)

// TSVSink appends rows to a file. Make one with [TSV].
type TSVSink[T any] struct {
	columns func(T) []string
	file    *os.File
	size    int64  // of the whole rows in the file
	rows    []byte // not written yet
}

// TSV returns a sink that appends a row for each tuple to the file COMPONENT-INDEX.tsv in a folder, one for each task.
// A tuple is acked once its row has been synced, so after a failure a row may be there twice but is never missing.
//
// A tab, LF or CR inside a column is written as \t, \n or \r.
func TSV[T any](folder string, columns func(T) []string) func(*storm.Task) (*TSVSink[T], error) {
	return func(t *storm.Task) (*TSVSink[T], error) {
		if err := makeFolder(folder); err != nil {
			return nil, err
		}
		f, err := os.OpenFile(partPath(folder, t.Component, t.Index), os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		s := &TSVSink[T]{columns: columns, file: f}
		if err := s.dropTornRow(); err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return s, nil
	}
}

// dropTornRow cuts off a row that a crash left half written. Its tuple was not acked.
func (s *TSVSink[T]) dropTornRow() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	block := make([]byte, 4<<10)
	for s.size = info.Size(); s.size > 0; {
		start := max(s.size-int64(len(block)), 0)
		n, err := s.file.ReadAt(block[:s.size-start], start)
		if err != nil {
			return err
		}
		end := strings.LastIndexByte(string(block[:n]), '\n') + 1
		if s.size = start + int64(end); end > 0 {
			break
		}
	}
	return s.file.Truncate(s.size)
}

// Process implements [storm.Sink].
func (s *TSVSink[T]) Process(v T) error {
	s.rows = appendRow(s.rows, s.columns(v))
	return nil
}

// Flush writes and syncs the rows since the last time.
func (s *TSVSink[T]) Flush() error {
	rows := s.rows
	if len(rows) == 0 {
		return nil
	}
	s.rows = s.rows[:0]
	_, err := s.file.WriteAt(rows, s.size)
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		return storm.Outage(errors.Join(err, s.file.Truncate(s.size)))
	}
	s.size += int64(len(rows))
	return nil
}

// Close closes the file.
func (s *TSVSink[T]) Close() error { return s.file.Close() }

var escaper = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)

func appendRow(dst []byte, columns []string) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, '\t')
		}
		dst = append(dst, escaper.Replace(column)...)
	}
	return append(dst, '\n')
}

func makeFolder(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("%q cannot be the output folder: %w: choose another", folder, err)
	}
	return nil
}

func partPath(folder, component string, index int) string {
	return filepath.Join(folder, fmt.Sprintf("%s-%d.tsv", url.PathEscape(component), index))
}
