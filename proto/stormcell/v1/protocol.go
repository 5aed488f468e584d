// Package stormcellv1 holds the contracts between stormctl, nimbus, supervisors and workers.
package stormcellv1

// Protocol is the version of what a topology's program and the daemons say to each other. The runtime travels inside
// users' binaries, so a program built against another version is refused.
const Protocol = 1

// A topology's program finds out from its environment what it was started for. Each variable holds a file's path.
const (
	DescribeEnv = "STORMCELL_DESCRIBE" // a DescribeRequest
	WorkerEnv   = "STORMCELL_WORKER"   // a WorkerSpec
)
