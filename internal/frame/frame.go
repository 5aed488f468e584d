// Package frame is the format in which workers exchange batches, markers, credit and news of trees.
//
// A message is a sequence of frames. A frame is a kind byte, a 32-bit little-endian length and a body, most of whose
// numbers are varints. Executors are named by their index in the layout.
package frame

import (
	"encoding/binary"
	"errors"
)

// Kind says what a frame's body holds.
type Kind uint8

// The kinds of frame.
const (
	KindHello Kind = iota + 1
	KindData
	KindMarker
	KindCredit
	KindAcks
	KindVerdict
	KindLoss
	KindOrder  // a pb.EpochOrder
	KindStatus // a pb.EpochStatus
)

// MaxMessage is the size of the largest message that a worker accepts. It leaves room for the largest tuple that
// topology.max.tuple.bytes can allow.
const MaxMessage = 64 << 20

const headerSize = 5

// ErrCorrupt is returned for bytes that no worker would have written.
var ErrCorrupt = errors.New("corrupt frame")

// begin starts a frame; [End] finishes it.
func begin(dst []byte, kind Kind) []byte { return append(dst, byte(kind), 0, 0, 0, 0) }

// End finishes the frame that starts at dst[start].
func End(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-headerSize))
	return dst
}

// Append adds a frame with a ready body to dst.
func Append(dst []byte, kind Kind, body []byte) []byte {
	return End(append(begin(dst, kind), body...), len(dst))
}

// Next cuts the first frame off a message.
func Next(message []byte) (kind Kind, body, rest []byte, err error) {
	if len(message) < headerSize {
		return 0, nil, nil, ErrCorrupt
	}
	size := uint64(binary.LittleEndian.Uint32(message[1:]))
	if size > uint64(len(message)-headerSize) {
		return 0, nil, nil, ErrCorrupt
	}
	return Kind(message[0]), message[headerSize : headerSize+size], message[headerSize+size:], nil
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// reader takes numbers off a body. After a fault it returns zeros, so that callers check once.
type reader struct {
	rest   []byte
	broken bool
}

func (r *reader) fail() { r.rest, r.broken = nil, true }

func (r *reader) uvarint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// upTo reads a number from 0 to limit.
func (r *reader) upTo(limit int) int {
	n := r.uvarint()
	if n > uint64(limit) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) int() int { return r.upTo(1<<31 - 1) }

func (r *reader) fixed64() uint64 {
	if len(r.rest) < 8 {
		r.fail()
		return 0
	}
	n := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return n
}

func (r *reader) err() error {
	if r.broken {
		return ErrCorrupt
	}
	return nil
}
