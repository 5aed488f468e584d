// Package state is the table behind a bolt's keyed state, and the format in
// which it is stored. It is pure: it does no I/O and starts no goroutine.
//
// One goroutine owns a [Table]. At each barrier it calls [Table.Capture], which
// copies what has changed; any goroutine may then encode that with
// [Capture.Chunks]. The chunks of the last full capture and of every later one
// make a chain, from which [Table.LoadChain] rebuilds a range of key groups.
//
// # Memory
//
// Entries lie side by side in pages, with no gaps: the last one moves into the
// place of a deleted one. So a capture reads memory in order, growth copies no
// entry, and a shrinking table lets go of its pages. A hash index with no
// pointers in it leads from a key to its entry. A lookup in a large table thus
// misses the cache three times, for the index, the entry and the key's bytes;
// [Table.Warm] takes those misses for many keys at once.
//
// # Stored format
//
// Integers are little-endian, and sized(x) is x after its length as a uint32.
//
//	chunk   = segment*
//	segment = "SCST" version:uint8 sized(schema) block* 'E'
//	block   = 'D' sized(groups) sized(keys)
//	        | 'P' sized(groups) sized(keys) sized(deadlines) sized(values)
//
// A block deletes or puts from 1 to 4096 entries. Groups has a uint16 for each.
// Keys, deadlines (int64) and values are batches in the encoding of package
// codec; deadlines is empty if no entry has one. The schema is what [Schema]
// returns. Checksums are left to whoever stores the chunks.
//
// # Changing a type
//
// The key's type cannot change. In a value, at any depth, fields match by name
// and may be reordered; an added field reads as zero; an integer may become one
// that holds all its values; and a field is dropped by keeping its name with the
// tag `storm:"-"`, except in a map's key. Any other change is refused. The names
// of types do not matter, unless they marshal themselves, and int and uint count
// as int64 and uint64.
package state
