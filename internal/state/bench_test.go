package state

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var sizes = []int{30_000, 1_000_000, 10_000_000}

// stream returns each of n keys once, their bytes side by side as in a batch.
func stream(n int, shuffled bool) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = user(i * 611953 % n)
	}
	if shuffled {
		rand.Shuffle(n, func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	return strings.Fields(strings.Join(keys, " "))
}

func count(table *Table[string, int64], keys []string, warm bool) {
	if warm {
		table.Warm(keys)
	}
	for _, k := range keys {
		e := table.Find(k)
		if e == nil {
			e = table.Insert(k, 0)
		}
		e.Value++
		table.Change(e)
	}
}

// cycle gives b.N keys to f, a batch at a time.
func cycle(b *testing.B, keys []string, f func([]string)) {
	runtime.GC()
	b.ResetTimer()
	for done := 0; done < b.N; {
		at := done % len(keys)
		batch := keys[at:min(at+128, len(keys), at+b.N-done)]
		f(batch)
		done += len(batch)
	}
}

// compare counts keys with Warm, without it, and in a Go map.
func compare(b *testing.B, order string, table *Table[string, int64], plain map[string]int64, keys []string) {
	b.Run(order+"/warm", func(b *testing.B) { cycle(b, keys, func(batch []string) { count(table, batch, true) }) })
	b.Run(order+"/cold", func(b *testing.B) { cycle(b, keys, func(batch []string) { count(table, batch, false) }) })
	b.Run(order+"/map", func(b *testing.B) {
		cycle(b, keys, func(batch []string) {
			for _, k := range batch {
				plain[k]++
			}
		})
	})
}

// BenchmarkUpdate counts keys that recur in the order of their insertion, which
// leaves only the index to miss the cache, and in another order.
func BenchmarkUpdate(b *testing.B) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			table, plain := newTable[string, int64](b), map[string]int64{}
			for _, k := range stream(n, false) {
				table.Insert(k, 0)
				plain[strings.Clone(k)] = 0
			}
			for _, order := range []string{"recurring", "random"} {
				// Twice, or the map would adopt the very strings that it is asked
				// for, and never compare their bytes.
				keys := append(stream(n, order == "random"), stream(n, order == "random")...)
				compare(b, order, table, plain, keys)
			}
		})
	}
}

// BenchmarkWords counts 30,000 words of many lengths, as frequent as in prose.
func BenchmarkWords(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 30_000)
	for i := range words {
		words[i] = strings.Repeat("w", random.IntN(8)) + strconv.FormatInt(int64(i), 36)
	}
	zipf, text := rand.NewZipf(random, 1.01, 2, uint64(len(words)-1)), make([]string, 1<<20)
	for i := range text {
		text[i] = words[zipf.Uint64()]
	}
	compare(b, "zipf", newTable[string, int64](b), map[string]int64{}, strings.Fields(strings.Join(text, " ")))
}

// BenchmarkGrow fills a table, and reports its memory and its slowest batch.
func BenchmarkGrow(b *testing.B) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			keys := stream(n, false)
			before := liveHeap()
			var table *Table[string, int64]
			var stall time.Duration
			for b.Loop() {
				table = newTable[string, int64](b)
				for batch := range slices.Chunk(keys, 128) {
					start := time.Now()
					count(table, batch, true)
					stall = max(stall, time.Since(start))
				}
			}
			reportPerKey(b, n)
			b.ReportMetric(stall.Seconds()*1e3, "stall-ms")
			b.ReportMetric(float64(liveHeap()-before)/float64(n), "B/key")
			runtime.KeepAlive(table)
			runtime.KeepAlive(keys)
		})
	}
}

func reportPerKey(b *testing.B, n int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/key")
}

func BenchmarkCheckpoint(b *testing.B) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			table, some := counts(b, n), stream(n, true)[:n/100]
			whole := capture(b, table, true)
			chunks := encode(whole)
			b.Run("pause/all", func(b *testing.B) {
				for b.Loop() {
					capture(b, table, true)
				}
			})
			b.Run("pause/1%", func(b *testing.B) {
				var c *Capture
				for b.Loop() {
					b.StopTimer()
					table.chain = chain{base: n} // so that none is full
					count(table, some, true)
					b.StartTimer()
					c = capture(b, table, false)
				}
				b.ReportMetric(float64(len(encode(c))), "B")
			})
			b.Run("encode", func(b *testing.B) {
				size := 0
				for b.Loop() {
					for chunk := range whole.Chunks() {
						size += len(chunk)
					}
				}
				b.ReportMetric(float64(size/b.N), "B")
			})
			b.Run("load", func(b *testing.B) {
				for b.Loop() {
					load[string, int64](b, chunks)
				}
				reportPerKey(b, n)
			})
		})
	}
}

func BenchmarkCaptureSlices(b *testing.B) {
	const n = 100_000
	table := newTable[int, []int64](b)
	for i := range n {
		table.Insert(i, 0).Value = make([]int64, 8)
	}
	for b.Loop() {
		capture(b, table, true)
	}
	reportPerKey(b, n)
}

// BenchmarkExpiry replaces the oldest of a million entries with a new one.
func BenchmarkExpiry(b *testing.B) {
	table, now := newTable[int64, int64](b), int64(0)
	add := func() {
		now++
		table.SetDeadline(table.Insert(now, 0), now)
	}
	for range 1_000_000 {
		add()
	}
	for b.Loop() {
		table.Delete(table.Earliest())
		add()
	}
}
