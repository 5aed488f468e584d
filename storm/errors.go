package storm

import "github.com/stormcell-io/stormcell/internal/runtime"

// ErrEndOfInput is what a spout's Next returns when its input is used up. Once every spout has, and all their records
// are complete, the bolts get their Finish calls and the topology is finished.
var ErrEndOfInput = runtime.ErrEndOfInput

// The cause that a spout's Fail is given is one of these, or a [*Failure].
var (
	ErrTimeout = runtime.ErrTimeout
	ErrLost    = runtime.ErrLost
)

// Failure says which Component failed a tuple, and the first line of its error as Message.
type Failure = runtime.Failure

// Final marks an error that no retry would mend. A record that fails with one goes straight to the dead-letter
// stream, if there is one. From a spout's Next, it halts the spout. Final(nil) is nil.
func Final(err error) error { return runtime.Final(err) }

// Outage marks an error that is no fault of the tuple, such as a server being down. The record is retried for as long
// as it takes, and never goes to the dead-letter stream for it. Outage(nil) is nil.
func Outage(err error) error { return runtime.Outage(err) }
