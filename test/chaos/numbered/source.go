package main

import (
	"errors"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/test/chaos/journal"
)

const (
	burst       = 20
	burstPeriod = 20 * time.Millisecond
	// Looking for the end lists a folder that grows with every fault.
	endPeriod = 500 * time.Millisecond
)

// source emits the ids from 0, and leaves retries to the runtime. It starts from the highest low-water mark that any
// earlier copy has written. Each such mark is true whoever writes it and whenever, so copies need no fencing.
type source struct {
	emitted, acked journal.Writer
	ends           *journal.Reader

	next, low, end uint64          // end is 0 until it is known
	above          map[uint64]bool // the acked ids above low
	sent, looked   time.Time
}

func openSource(t *storm.Task) (*source, error) {
	dir := t.Config.String("journals")
	low, lowErr := journal.NewReader(dir, journal.Acked).Highest()
	emitted, emittedErr := journal.NewWriter(dir, journal.Emitted)
	acked, ackedErr := journal.NewWriter(dir, journal.Acked)
	s := &source{emitted: emitted, acked: acked, ends: journal.NewReader(dir, journal.End), next: low, low: low, above: map[uint64]bool{}}
	return s, errors.Join(lowErr, emittedErr, ackedErr)
}

func (s *source) Next(out *storm.SpoutOut[uint64]) (err error) {
	if time.Since(s.sent) < burstPeriod {
		return nil
	}
	s.sent = time.Now()
	if time.Since(s.looked) > endPeriod {
		if s.end, err = s.ends.Highest(); err != nil {
			return err
		}
		s.looked = time.Now()
	}
	for range burst {
		if s.end != 0 && s.next >= s.end {
			return storm.ErrEndOfInput
		}
		out.EmitID(s.next, s.next)
		s.next++
	}
	return errors.Join(s.emitted.Append(s.next), s.acked.Append(s.low))
}

func (s *source) Ack(id uint64) {
	for s.above[id] = true; s.above[s.low]; s.low++ {
		delete(s.above, s.low)
	}
}
