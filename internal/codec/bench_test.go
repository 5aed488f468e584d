package codec

import (
	"fmt"
	"testing"
)

const batchSize = 256

func words(length int) []word {
	batch := make([]word, batchSize)
	for i := range batch {
		batch[i] = word{fmt.Sprintf("%0*d", length, i), 1_800_000_000_000_000_000 + int64(i)}
	}
	return batch
}

var sink uint64

func BenchmarkWords(b *testing.B) { benchmarkFlat(b, words(5)) }
func BenchmarkLines(b *testing.B) { benchmarkFlat(b, words(60)) }

func benchmarkFlat(b *testing.B, batch []word) {
	p := planFor[word](b)
	perTuple(b, "Size", func() {
		size := 0
		for i := range batch {
			size += p.Size(&batch[i])
		}
		sink += uint64(size)
	})
	benchmarkPlan(b, p, batch, "Text", "Time")
}

func BenchmarkRows(b *testing.B) {
	p := rowPlan(b, "Text", "Time")
	var batch []Row
	for _, w := range words(5) {
		batch = append(batch, Row{Values: []any{w.Text, w.Time}})
	}
	perTuple(b, "Copy", func() {
		for i := range batch {
			if _, err := p.Copy(&batch[i]); err != nil {
				b.Fatal(err)
			}
		}
	})
	benchmarkPlan(b, p, batch, "Text")
}

func benchmarkPlan[T any](b *testing.B, p *Plan[T], batch []T, keys ...string) {
	for _, name := range keys {
		key := keyOf(b, p, name)
		perTuple(b, "Hash"+name, func() {
			var h uint64
			for i := range batch {
				h ^= key.Hash(&batch[i])
			}
			sink += h
		})
	}
	wire, decoded := p.Append(nil, batch), make([]T, len(batch))
	perTuple(b, "Append", func() { wire = p.Append(wire[:0], batch) })
	perTuple(b, "Decode", func() {
		clear(decoded)
		if err := p.Decode(decoded, wire); err != nil {
			b.Fatal(err)
		}
	})
}

func perTuple(b *testing.B, name string, batch func()) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			batch()
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchSize), "ns/tuple")
	})
}

func keyOf[T any](t testing.TB, p *Plan[T], fields ...string) *Key[T] {
	t.Helper()
	key, err := p.Key(fields...)
	if err != nil {
		t.Fatal(err)
	}
	return key
}
