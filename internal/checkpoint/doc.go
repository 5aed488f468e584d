// Package checkpoint keeps one topology's checkpoints and named snapshots in a [store.Store].
//
// A coordinator calls [Log.Fence] and restores the tasks from the manifest that it gets. In each epoch the tasks
// [Log.Put] their chunks and the coordinator calls [Log.Commit]; now and then it calls [Log.Collect]. After a failure
// it calls Fence again.
//
// The store's root names the incarnation that may commit, the last commit and the snapshots. Every change is one swap
// of the root, so any number of processes may use one store at once.
//
// # Why Collect needs no lock
//
// A chunk's id holds the incarnation and epoch that it was written for, and is never used again. Under a given root,
// a chunk is pending if a commit to come could still bring it in: its incarnation is not over, and its epoch has not
// been committed. Commit accepts only chunks that are pending or in the commit before; Save and Restore only copy
// what the root already holds; incarnations and epochs only rise. So a chunk that is neither pending nor referred to
// under one root stays so under every later one, and a collector may act on a root of any age.
package checkpoint
