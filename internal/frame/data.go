package frame

import (
	"encoding/binary"

	"github.com/stormcell-io/stormcell/internal/acker"
)

// MaxTuples is the most tuples in one batch.
const MaxTuples = 2048

// Run says which tree some neighbouring tuples of a batch belong to, and what they are worth to it together. It
// covers the tuples from Start up to the next greater Start. Tuples of several trees have a run for each.
type Run struct {
	acker.Share
	Start int
}

// Data heads a batch. Its runs follow, then its tuples in the codec's format.
type Data struct {
	Sender, Task int // the ids of the sending and receiving tasks
	Input        int // which of the receiver's inputs
	Tuples       int
	Weight       int    // the credit it took
	Attempt      uint64 // under epochs
}

// Begin adds the start of the frame to dst. The caller appends the tuples and calls [End].
func (d Data) Begin(dst []byte, runs []Run) []byte {
	dst = appendNumbers(begin(dst, KindData),
		uint64(d.Sender), uint64(d.Task), uint64(d.Input), uint64(d.Tuples), uint64(d.Weight), d.Attempt, uint64(len(runs)))
	var previous Run
	for _, run := range runs {
		dst = appendShare(dst, run.Share, previous.Root, uint64(run.Start-previous.Start))
		previous = run
	}
	return dst
}

// ParseData reads the head of a [KindData] frame's body. [ParseRuns] reads the rest.
func ParseData(body []byte) (d Data, rest []byte, err error) {
	r := reader{rest: body}
	d = Data{Sender: r.int(), Task: r.int(), Input: r.int(), Tuples: r.upTo(MaxTuples), Weight: r.int(), Attempt: r.uvarint()}
	return d, r.rest, r.err()
}

// ParseRuns appends the runs of a batch of that many tuples to dst, and returns the encoded tuples too.
func ParseRuns(dst []Run, src []byte, tuples int) (runs []Run, rest []byte, err error) {
	r := reader{rest: src}
	n := r.upTo(len(src) / 2)
	var run Run
	for i := range n {
		var gap uint64
		run.Share, gap = r.share(run.Root)
		if gap >= uint64(tuples-run.Start) || i == 0 && gap != 0 || r.broken {
			return dst, nil, ErrCorrupt
		}
		run.Start += int(gap)
		dst = append(dst, run)
	}
	if n == 0 {
		r.fail()
	}
	return dst, r.rest, r.err()
}

// AppendAcks adds a frame of finished shares to dst.
func AppendAcks(dst []byte, acks []acker.Share) []byte {
	start := len(dst)
	dst = begin(dst, KindAcks)
	var previous acker.Root
	for _, ack := range acks {
		dst = appendShare(dst, ack, previous, 0)
		previous = ack.Root
	}
	return End(dst, start)
}

// ParseAcks appends the shares in the body of a [KindAcks] frame to dst.
func ParseAcks(dst []acker.Share, body []byte) ([]acker.Share, error) {
	r := reader{rest: body}
	var ack acker.Share
	for len(r.rest) > 0 {
		ack, _ = r.share(ack.Root)
		dst = append(dst, ack)
	}
	return dst, r.err()
}

// appendShare takes two bytes in the common case: a root close to the previous one, whose value was never split.
// The flag for the value has room beside it for one more number.
func appendShare(dst []byte, s acker.Share, previous acker.Root, extra uint64) []byte {
	dst = binary.AppendVarint(dst, int64(s.Root-previous))
	if s.XOR == acker.Whole {
		return binary.AppendUvarint(dst, extra<<1)
	}
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, extra<<1|1), s.XOR)
}

func (r *reader) share(previous acker.Root) (s acker.Share, extra uint64) {
	var zigzag uint64
	if b := r.rest; len(b) >= 2 && b[0]|b[1] < 0x80 {
		zigzag, extra, r.rest = uint64(b[0]), uint64(b[1]), b[2:]
	} else {
		zigzag, extra = r.uvarint(), r.uvarint()
	}
	s = acker.Share{Root: previous + acker.Root(zigzag>>1^-(zigzag&1)), XOR: acker.Whole}
	if extra&1 != 0 {
		s.XOR = r.fixed64()
	}
	return s, extra >> 1
}
