// Probe is the cluster tests' topology. Its "scenario" setting says which graph it builds.
package main

import (
	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/test/cluster/scenario"
)

func main() { storm.Main(scenario.Build) }
