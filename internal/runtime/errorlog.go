package runtime

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	keptErrors    = 10
	maxErrorBytes = 2 << 10
	// At most loggedErrors of an executor's errors are logged in each logPeriod.
	loggedErrors = 5
	logPeriod    = 10 * time.Second
)

// errorLog keeps an executor's newest errors.
type errorLog struct {
	mu      sync.Mutex
	kept    []*pb.TaskError
	period  time.Time // when it began
	logged  int
	skipped int
}

func (l *errorLog) add(t *Task, err error) {
	now := time.Now()
	entry := &pb.TaskError{Time: timestamppb.New(now), Task: uint32(t.ID), Message: clip(err.Error(), maxErrorBytes)}

	l.mu.Lock()
	defer l.mu.Unlock()
	// One error that repeats must not push the others out.
	l.kept = slices.DeleteFunc(l.kept, func(old *pb.TaskError) bool { return old.GetMessage() == entry.GetMessage() })
	l.kept = append(l.kept[max(len(l.kept)-keptErrors+1, 0):], entry)

	if now.Sub(l.period) >= logPeriod {
		if l.skipped > 0 {
			t.Log.Warn("errors were left out of the log", "count", l.skipped)
		}
		l.period, l.logged, l.skipped = now, 0, 0
	}
	if l.logged++; l.logged > loggedErrors {
		l.skipped++
		return
	}
	t.Log.Error(entry.GetMessage())
}

func (l *errorLog) newest() []*pb.TaskError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}
