package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/stormcell-io/stormcell/client"
	"github.com/stormcell-io/stormcell/test/chaos/journal"
)

// numbered is the at-least-once workload: every part of every id must reach the sink, and before its id is acked.
type numbered struct {
	dir                      string
	plant                    bool
	emitted, acked, recorded *journal.Reader

	audited uint64              // ids
	ahead   map[uint64]struct{} // recorded parts of later ids
	repeats int
	total   uint64 // ids in the input, once it has an end
}

func newNumbered(dir string, plant bool) workload {
	return &numbered{
		dir: dir, plant: plant, ahead: map[uint64]struct{}{},
		emitted:  journal.NewReader(dir, journal.Emitted),
		acked:    journal.NewReader(dir, journal.Acked),
		recorded: journal.NewReader(dir, journal.Recorded),
	}
}

func (n *numbered) settings() map[string]any {
	return map[string]any{"journals": n.dir, "plant": n.plant}
}

func (*numbered) rebalance(n int) client.RebalanceOptions {
	return client.RebalanceOptions{Workers: 2 + n%3, Executors: map[string]int{"hold": 3 + n%4}}
}

func (*numbered) faults() []fault { return commonFaults }

func (n *numbered) progress(context.Context) (progress, error) {
	// In this order, what is in flight is never overstated.
	emitted, emittedErr := n.emitted.Highest()
	acked, ackedErr := n.acked.Highest()
	return progress{emitted, acked}, errors.Join(emittedErr, ackedErr)
}

func (n *numbered) busy(ctx context.Context) (string, error) {
	p, err := n.progress(ctx)
	if err == nil && p.emitted <= p.complete {
		return "", errors.New("no record is in flight")
	}
	return fmt.Sprintf("%4d in flight", p.emitted-p.complete), err
}

func (n *numbered) audit() error {
	acked, err := n.acked.Highest()
	if err != nil {
		return err
	}
	return n.account(acked)
}

// account requires every part of the ids below limit to have been recorded by now.
func (n *numbered) account(limit uint64) error {
	parts, err := n.recorded.Read()
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, seen := n.ahead[part]; seen || part/journal.Parts < n.audited {
			n.repeats++
		} else {
			n.ahead[part] = struct{}{}
		}
	}
	var lost []uint64
	for ; n.audited < limit; n.audited++ {
		before := len(n.ahead)
		for part := range uint64(journal.Parts) {
			delete(n.ahead, n.audited*journal.Parts+part)
		}
		if before-len(n.ahead) != journal.Parts {
			lost = append(lost, n.audited)
		}
	}
	if len(lost) > 0 {
		return fmt.Errorf("%d ids were acked, but the sink lacks parts of them; the first are %v", len(lost), lost[:min(len(lost), 5)])
	}
	return nil
}

// runOut is the ids that are left when the input is given its end: more than the source emits before it notices.
const runOut = 2000

func (n *numbered) end(context.Context) error {
	emitted, err := n.emitted.Highest()
	if err != nil {
		return err
	}
	w, err := journal.NewWriter(n.dir, journal.End)
	if err != nil {
		return err
	}
	n.total = emitted + runOut
	return errors.Join(w.Append(n.total), w.Close())
}

func (n *numbered) verdict() (string, error) {
	if err := n.account(n.total); err != nil {
		return "", err
	}
	if len(n.ahead) > 0 {
		return "", fmt.Errorf("the sink recorded %d parts that belong to none of the %d ids", len(n.ahead), n.total)
	}
	return fmt.Sprintf("%d ids in %d parts, none lost, %d parts repeated", n.total, n.total*journal.Parts, n.repeats), nil
}
