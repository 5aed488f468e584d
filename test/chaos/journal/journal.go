// Package journal carries numbers from a topology's tasks to the chaos run's checker, through files.
//
// Each writer appends to a file of its own, so a frozen copy of a task that wakes up cannot undo what its successor has
// written. What Append has written outlives its process, which is all that the faults destroy.
package journal

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// The journals of the numbered workload.
const (
	Emitted  = "emitted"  // every id below the number has been emitted
	Acked    = "acked"    // every id below the number has been acked
	Recorded = "recorded" // the number, id*Parts+part, has reached the sink
	End      = "end"      // the source is to end before this id
)

// Parts is the number of tuples that each id becomes.
const Parts = 3

const entryBytes = 8

// Writer adds to a journal.
type Writer struct{ *os.File }

// NewWriter returns a new writer for the journal of that name in dir.
func NewWriter(dir, name string) (Writer, error) {
	file, err := os.CreateTemp(dir, name+"-*")
	return Writer{file}, err
}

// Append writes the numbers.
func (w Writer) Append(numbers ...uint64) error {
	return binary.Write(w, binary.LittleEndian, numbers)
}

// Reader follows all the writers of a journal.
type Reader struct {
	dir, name string
	offsets   map[string]int64
	highest   uint64
}

// NewReader returns a reader at the start of the journal of that name in dir.
func NewReader(dir, name string) *Reader {
	return &Reader{dir: dir, name: name, offsets: map[string]int64{}}
}

// Read returns the numbers written since the last call.
func (r *Reader) Read() (numbers []uint64, err error) {
	files, err := os.ReadDir(r.dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), r.name+"-") {
			continue
		}
		data, err := readFrom(filepath.Join(r.dir, file.Name()), r.offsets[file.Name()])
		if err != nil {
			return nil, err
		}
		for ; len(data) >= entryBytes; data = data[entryBytes:] {
			n := binary.LittleEndian.Uint64(data)
			numbers, r.highest = append(numbers, n), max(r.highest, n)
			r.offsets[file.Name()] += entryBytes
		}
	}
	return numbers, nil
}

// Highest returns the highest number ever written, or 0.
func (r *Reader) Highest() (uint64, error) {
	_, err := r.Read()
	return r.highest, err
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset))
}
