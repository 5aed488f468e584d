package main

import (
	"strconv"

	"github.com/stormcell-io/stormcell/storm"
)

// keyWalk is an endless, scattered walk over that many keys.
type keyWalk uint64

func (keys keyWalk) key(n uint64) string {
	var text [16]byte
	return string(strconv.AppendUint(append(text[:0], "user-"...), n*611_953%uint64(keys), 10))
}

func (keys keyWalk) tally(emitted uint64) (total tally) {
	for n := range min(emitted, uint64(keys)) {
		total.add(tallyWord(keys.key(n)), (emitted-n-1)/uint64(keys)+1)
	}
	return total
}

func countInState(t *storm.Topology, n storm.Option, metered storm.BoltOption) {
	keys := keyWalk(max(t.Config.Int("keys", 1_000_000), 1))
	names := storm.AddSpout(t, "source", newSequence(keys.key, keys.tally), n)
	storm.AddSink(storm.By(names, func(name string) string { return name }), "count", newStateCounter, n, metered)
}

type stateCounter struct {
	*meter
	counts storm.State[string, uint64]
}

func newStateCounter(t *storm.Task) (*stateCounter, error) {
	m, err := newMeter(t)
	return &stateCounter{meter: m}, err
}

func (c *stateCounter) Process(name string) error {
	*c.counts.Ref(name)++
	c.done++
	return nil
}

func (c *stateCounter) Close() error {
	var total tally
	for name, count := range c.counts.All() {
		total.add(tallyWord(name), count)
	}
	return c.close("got", total)
}
