package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

const meterPeriod = 50 * time.Millisecond

// meter writes the lines that bench/peers/common/Meter.java does, for one task.
type meter struct {
	task           *storm.Task
	folder         string
	file           *os.File
	done, reported uint64
	failed         uint64
	latencies      [1024]uint32
}

func newMeter(t *storm.Task) (*meter, error) {
	folder := t.Config.String("meter")
	file, err := openForAppend(filepath.Join(folder, strconv.Itoa(os.Getpid())))
	return &meter{task: t, folder: folder, file: file}, err
}

func openForAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

func (m *meter) latency(nanos int64) {
	m.latencies[int(32*math.Log(max(1, float64(nanos)/1e3)))]++
}

func (m *meter) Tick() error {
	line := fmt.Appendf(nil, "%d %d %d", time.Now().UnixMilli(), m.done-m.reported, m.failed)
	for bucket, n := range &m.latencies {
		if n > 0 {
			line = fmt.Appendf(line, " %d:%d", bucket, n)
		}
	}
	m.reported, m.failed = m.done, 0
	clear(m.latencies[:])
	_, err := m.file.Write(append(line, '\n'))
	return err
}

// record adds a tally to a file beside the meters' folder.
func (m *meter) record(name string, t tally) error {
	file, err := openForAppend(filepath.Join(m.folder, "..", name))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, t.units, t.checksum)
	return errors.Join(err, file.Close())
}

// close records the task's last word.
func (m *meter) close(name string, t tally) error {
	return errors.Join(m.record(name, t), m.file.Close())
}
