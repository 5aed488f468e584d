// Command stormctl submits and manages topologies, and runs a cluster for development.
package main

import (
	"os"

	"github.com/stormcell-io/stormcell/internal/cli"
)

func main() { os.Exit(cli.Main()) }
