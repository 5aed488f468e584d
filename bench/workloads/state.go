package main

import (
	"strconv"

	"github.com/stormcell-io/stormcell/storm"
)

const keys = 1_000_000

// key returns the nth of an endless, scattered walk over a million keys.
func key(n uint64) string {
	var text [16]byte
	return string(strconv.AppendUint(append(text[:0], "user-"...), n*611_953%keys, 10))
}

func tallyKeys(emitted uint64) (total tally) {
	for n := range min(emitted, keys) {
		total.add(tallyWord(key(n)), (emitted-n+keys-1)/keys)
	}
	return total
}

func countInState(t *storm.Topology, n storm.Option, metered storm.BoltOption) {
	names := storm.AddSpout(t, "source", newSequence(key, tallyKeys), n)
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
