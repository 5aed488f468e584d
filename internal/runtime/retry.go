package runtime

import "time"

type retry[T any] struct {
	record[T]
	due    time.Duration
	serial uint64 // keeps records that are due together in order
}

// retryQueue is a heap of the records to send again, the soonest first.
type retryQueue[T any] []retry[T]

func (q *retryQueue[T]) Len() int      { return len(*q) }
func (q *retryQueue[T]) Swap(i, j int) { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *retryQueue[T]) Push(x any)    { *q = append(*q, x.(retry[T])) }

func (q *retryQueue[T]) Less(i, j int) bool {
	a, b := &(*q)[i], &(*q)[j]
	return a.due < b.due || a.due == b.due && a.serial < b.serial
}

func (q *retryQueue[T]) Pop() any {
	last := len(*q) - 1
	x := (*q)[last]
	(*q)[last] = retry[T]{}
	*q = (*q)[:last]
	return x
}
