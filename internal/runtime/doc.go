// Package runtime is the data plane: it runs one worker's share of a topology's executors. It knows tasks, edges,
// batches and markers, and nothing of what users build from them or of how workers find each other.
//
// # The way of a tuple
//
// A [Writer] puts the tuple in a lane for each subscriber. A lane gathers a typed batch, which is sealed when it is
// full, when the executor's input runs dry, or after a millisecond. Sealed batches wait in the lane's backlog until
// a link to the receiving executor has credit. On a local link the batch itself goes into the receiver's mailbox; on
// a remote one it is encoded, travels over a session, and is decoded by the executor that runs it. The receiver
// hands back credit, and with it a quota that fits its own pace. An executor with a backlog takes no new input, and
// so the pressure reaches the spouts. Nothing else ever blocks: mailboxes are bounded by credit, not by size.
//
// Each batch lists which tree its tuples belong to. When a bolt has finished with a tuple, the share of the tree that
// is left over rides on with the last tuple it emitted, or else goes back to the spout's mailbox. See package acker.
//
// # Epochs
//
// A topology with state has no trees. Worker 0 hosts the coordinator of package epoch (host.go), each worker passes
// its orders on and sums up the answers (attempt.go), and each executor follows them between two batches
// (progress.go). Frames carry their attempt's number, so that a rollback needs no new connections.
//
// # Goroutines and locks
//
// One goroutine runs each executor and all its user code. It shares its outbox with a timer, which flushes behind
// slow calls. Each session has a reader and a writer. The order of locks is outbox, epochs, peer, session, mailbox.
package runtime
