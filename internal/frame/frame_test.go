package frame

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/stormcell-io/stormcell/internal/acker"
)

type batch struct {
	Data
	Runs   []Run
	Tuples []byte
}

func (b batch) Append(dst []byte) []byte {
	return End(append(b.Begin(dst, b.Runs), b.Tuples...), len(dst))
}

type acks []acker.Share

func (a acks) Append(dst []byte) []byte { return AppendAcks(dst, a) }

type appender interface{ Append([]byte) []byte }

var samples = []appender{
	Hello{Dropped: true},
	Marker{From: 3, To: 400, Kind: Barrier, Number: 1 << 40},
	Marker{Kind: Watermark, Number: -5, Attempt: 2},
	Credit{Sender: 1, Receiver: 2, Tuples: 3000, Weight: 4, Quota: 32768},
	Verdict{Root: 1<<63 + 5, Outcome: Outage, Judge: 9, Message: "no route to the café"},
	Loss{Spout: 17},
	acks{{Root: 1 << 48, XOR: acker.Whole}, {Root: 1<<48 + 1, XOR: 1 << 63}, {Root: 0xffff << 48, XOR: 0}, {Root: 1 << 48, XOR: 2}},
	batch{
		Data: Data{Attempt: 3, Sender: 2, Task: 70, Input: 1, Tuples: 300, Weight: 1},
		Runs: []Run{
			{acker.Share{Root: 1<<48 + 9, XOR: acker.Whole}, 0},
			{acker.Share{Root: 2<<48 + 1, XOR: 77}, 0},
			{acker.Share{}, 299},
		},
		Tuples: []byte("tuples"),
	},
}

func parse(kind Kind, body []byte) (appender, error) {
	switch kind {
	case KindHello:
		return ParseHello(body)
	case KindMarker:
		return ParseMarker(body)
	case KindCredit:
		return ParseCredit(body)
	case KindVerdict:
		return ParseVerdict(body)
	case KindLoss:
		return ParseLoss(body)
	case KindAcks:
		shares, err := ParseAcks(nil, body)
		return acks(shares), err
	case KindData:
		d, rest, err := ParseData(body)
		if err != nil {
			return nil, err
		}
		runs, tuples, err := ParseRuns(nil, rest, d.Tuples)
		return batch{d, runs, tuples}, err
	}
	return nil, ErrCorrupt
}

func parseAll(message []byte) (frames []appender, err error) {
	for len(message) > 0 {
		kind, body, rest, err := Next(message)
		if err != nil {
			return nil, err
		}
		f, err := parse(kind, body)
		if err != nil {
			return nil, err
		}
		frames, message = append(frames, f), rest
	}
	return frames, nil
}

func join(frames []appender) (message []byte) {
	for _, f := range frames {
		message = f.Append(message)
	}
	return message
}

func TestRoundTrip(t *testing.T) {
	got, err := parseAll(join(samples))
	if err != nil || !reflect.DeepEqual(got, samples) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, samples)
	}
}

func TestATruncatedFrameIsRefused(t *testing.T) {
	for _, sample := range samples {
		whole := sample.Append(nil)
		for n := 1; n < len(whole); n++ {
			if _, err := parseAll(whole[:n]); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%d bytes of %+v: got %v", n, sample, err)
			}
		}
	}
}

func TestAnUnsplitTreeTakesTwoBytes(t *testing.T) {
	shares := make(acks, 1000)
	for i := range shares {
		shares[i] = acker.Share{Root: acker.Root(1<<48 + i), XOR: acker.Whole}
	}
	if size := len(shares.Append(nil)); size > 2*len(shares)+16 {
		t.Errorf("%d acks take %d bytes", len(shares), size)
	}
}

// FuzzParse checks that whatever parses is safe to run, and means the same when written again.
func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.Append(nil))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		frames, err := parseAll(message)
		if err != nil {
			return
		}
		for _, frame := range frames {
			b, ok := frame.(batch)
			if !ok {
				continue
			}
			for i, run := range b.Runs {
				if run.Start >= b.Data.Tuples || i == 0 && run.Start != 0 || i > 0 && run.Start < b.Runs[i-1].Start {
					t.Fatalf("run %d of %+v is out of place", i, b)
				}
			}
		}
		written := join(frames)
		if again, err := parseAll(written); err != nil || !bytes.Equal(join(again), written) {
			t.Fatalf("%+v was read back as %+v, %v", frames, again, err)
		}
	})
}
