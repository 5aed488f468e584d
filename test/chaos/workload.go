package main

import (
	"github.com/stormcell-io/stormcell/client"
)

// A workload is a topology with a numbered input, and the means to judge its output from outside the cluster.
type workload interface {
	// program returns the topology's package, within the module, and its settings.
	program() (pkg string, settings map[string]any)
	// rebalance returns the nth way to reshape the topology. n is any number that is not negative.
	rebalance(n int) client.RebalanceOptions
	// faults returns those that only make sense for this workload.
	faults() []fault
	// progress says how far the input has got.
	progress() (progress, error)
	// audit checks the output so far, while the topology runs.
	audit() error
	// end makes the input end soon, so that the topology finishes.
	end() error
	// verdict checks the whole output of the finished topology, and sums it up.
	verdict() (string, error)
}

// progress counts the input's records from its start.
type progress struct {
	emitted  uint64
	complete uint64 // all the records before this one are done with
}

// workloads makes each workload, given an empty folder that all nodes share and whether to plant a bug.
var workloads = map[string]func(dir string, plant bool) workload{
	"numbered": newNumbered,
}
