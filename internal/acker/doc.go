// Package acker tracks tuple trees for one stream of one spout task. It starts no goroutine and reads no clock.
//
// A tree is worth [Whole]. Whoever derives tuples from it splits that value among them by XOR with random numbers,
// and whoever finishes a tuple hands its share back. The tree is complete when the shares cancel out; any proper
// subset of them does so with probability 2^-64. A bolt that passes its whole share on has nothing to report, so in a
// chain of bolts only the last one sends acks.
//
// The spout's duties, in order: [Ledger.Open] for each emit; [Ledger.Ack] for each share that comes back, and
// [Ledger.Find] for each failure or sign of progress; [Ledger.Older] from time to time; and [Ledger.Close] for each
// tree that has ended in any of these ways. A [Window] says how many trees may be open.
package acker
