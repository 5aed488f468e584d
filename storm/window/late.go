package window

import (
	"fmt"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
)

// complaintInterval keeps a steady trickle of late tuples from crowding out a task's other errors.
const complaintInterval = time.Minute

// lateCount counts a task's late tuples, and tells of them.
type lateCount struct {
	total, noted int64
	// untaken had no stream to go to, and are yet to be complained of.
	untaken    int64
	complained time.Time
}

func (c *lateCount) report(task *storm.Task, last bool) {
	if c.noted != c.total {
		c.noted = c.total
		operator.Note(task, fmt.Sprintf("late tuples: %d", c.total))
	}
	if c.untaken > 0 && (last || time.Since(c.complained) >= complaintInterval) {
		task.ReportError(fmt.Errorf("late tuples are in no window (%d so far), and no bolt takes them: take the step's Late stream, or raise the Lag", c.total))
		c.untaken, c.complained = 0, time.Now()
	}
}

// lateOut is where one input's late tuples go.
type lateOut[T any] struct {
	storm.Out[T]
}

func (o *lateOut[T]) emit(v T, count *lateCount) {
	count.total++
	if o.Out == (storm.Out[T]{}) {
		count.untaken++
	} else {
		o.Emit(v)
	}
}
