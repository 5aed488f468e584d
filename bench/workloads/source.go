package main

import (
	"errors"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

// source emits lines in a loop, as fast as it may or, given a rate, on a fixed schedule. It replays what fails.
type source struct {
	meter  *meter
	lines  []string
	tally  func(line string) tally
	period float64 // nanoseconds between lines, or 0
	start  int64
	next   uint64
	line   int // next, within lines
	failed []uint64
}

func newSource(tally func(line string) tally) func(*storm.Task) (*source, error) {
	return func(t *storm.Task) (*source, error) {
		lines, err := readLines(t.Config.String("text"))
		if err == nil && len(lines) == 0 {
			err = errors.New("the text is blank")
		}
		s := &source{lines: lines, tally: tally}
		if rate := t.Config.Float("rate", 0); rate > 0 {
			s.period = 1e9 * float64(t.Count) / rate
		}
		if err == nil {
			s.meter, err = newMeter(t)
		}
		return s, err
	}
}

func (s *source) Activate() error {
	s.start = time.Now().UnixNano()
	return nil
}

func (s *source) Next(out *storm.SpoutOut[pair]) error {
	switch {
	case len(s.failed) > 0:
		n := s.failed[0]
		out.EmitID(n, pair{s.lines[n%uint64(len(s.lines))], s.due(n)})
		s.meter.failed++
		if s.failed = s.failed[1:]; len(s.failed) == 0 {
			return s.meter.Tick()
		}
	case s.period == 0 || s.due(s.next) <= time.Now().UnixNano():
		out.EmitID(s.next, pair{s.lines[s.line], s.due(s.next)})
		s.next++
		if s.line++; s.line == len(s.lines) {
			s.line = 0
		}
	}
	return nil
}

func (s *source) due(n uint64) int64 {
	if s.period == 0 {
		return 0
	}
	return s.start + int64(float64(n)*s.period)
}

func (s *source) Fail(n uint64, _ error) { s.failed = append(s.failed, n) }

func (s *source) Close() error {
	var total tally
	for i, line := range s.lines {
		times := s.next / uint64(len(s.lines))
		if i < s.line {
			times++
		}
		total.add(s.tally(line), times)
	}
	return s.meter.close("sent", total)
}
