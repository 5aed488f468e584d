// Numbered is the topology of the chaos run's at-least-once workload.
//
//	source -shuffle-> split -fields-> hold -shuffle-> sink
//
// Its settings are "journals", a folder that every node shares, and "plant", which plants a bug in hold.
package main

import (
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/test/chaos/journal"
)

const holdTime = 80 * time.Millisecond

func main() {
	storm.Main(func(t *storm.Topology) error {
		t.Config.Require("journals")
		ids := storm.AddSpout(t, "source", openSource)
		parts := storm.AddFunc(ids.Shuffle(), "split", split, storm.Parallelism(4))
		held := storm.AddBolt(parts.Fields("Number"), "hold", newHolder, storm.Parallelism(4), storm.TickEvery(holdTime))
		storm.AddSink(held.Shuffle(), "sink", openSink, storm.Parallelism(4))
		return nil
	})
}

// Part is one of the tuples that an id becomes.
type Part struct{ Number uint64 }

func split(id uint64, out *storm.Out[Part]) error {
	for part := range uint64(journal.Parts) {
		out.Emit(Part{id*journal.Parts + part})
	}
	return nil
}

// holder keeps each tuple for a whole tick or more, so that there are always some for a fault to destroy.
type holder struct {
	task       *storm.Task
	planted    bool
	young, old []heldPart
}

type heldPart struct {
	Part
	*storm.Held
}

func newHolder(t *storm.Task) (*holder, error) {
	return &holder{task: t, planted: t.Config.Bool("plant", false)}, nil
}

func (h *holder) Process(p Part, _ *storm.Out[Part]) error {
	held := h.task.Hold()
	h.young = append(h.young, heldPart{p, held})
	if h.planted {
		held.Ack() // the bug: the part is still only in memory
	}
	return nil
}

func (h *holder) Tick(out *storm.Out[Part]) error {
	for _, p := range h.old {
		if h.planted {
			out.Emit(p.Part)
			continue
		}
		out.EmitAnchored(p.Part, p.Held)
		p.Ack()
	}
	h.old, h.young = h.young, h.old[:0]
	return nil
}

// sink records parts in Flush, which is before they are acked.
type sink struct {
	journal.Writer
	gathered []uint64
}

func openSink(t *storm.Task) (*sink, error) {
	w, err := journal.NewWriter(t.Config.String("journals"), journal.Recorded)
	return &sink{Writer: w}, err
}

func (s *sink) Process(p Part) error {
	s.gathered = append(s.gathered, p.Number)
	return nil
}

func (s *sink) Flush() error {
	defer func() { s.gathered = s.gathered[:0] }()
	return s.Append(s.gathered...)
}
