package runtime

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/stormcell-io/stormcell/internal/frame"
)

// Errors that users see or return.
var (
	ErrEndOfInput = errors.New("end of input")
	ErrTimeout    = errors.New("the message timed out")
	ErrLost       = errors.New("a worker or a connection to one was lost")
)

var (
	errStopping = errors.New("the worker is stopping")
	errPanic    = errors.New("panic")
)

// classified is an error with a hint of what to do about it.
type classified struct {
	error
	outcome frame.Outcome
}

func (c classified) Unwrap() error { return c.error }

func classify(err error, outcome frame.Outcome) error {
	if err == nil {
		return nil
	}
	return classified{err, outcome}
}

// Final marks an error that no retry would mend.
func Final(err error) error { return classify(err, frame.Final) }

// Outage marks an error that is no fault of the tuple.
func Outage(err error) error { return classify(err, frame.Outage) }

func outcomeOf(err error) frame.Outcome {
	if c, ok := errors.AsType[classified](err); ok {
		return c.outcome
	}
	return frame.Failed
}

// Failure is why a component failed a tree.
type Failure struct {
	// Component failed the tuple, with an error that read Message.
	Component, Message string
}

func (f *Failure) Error() string { return fmt.Sprintf("%s: %s", f.Component, f.Message) }

// causeOf turns a verdict back into an error.
func (a *atlas) causeOf(v frame.Verdict) error {
	switch v.Outcome {
	case frame.TimedOut:
		return ErrTimeout
	case frame.Lost:
		return ErrLost
	default:
		return &Failure{Component: a.places[v.Judge].component.GetName(), Message: v.Message}
	}
}

// abandon is the value of a panic that is only a way to fail the running call.
type abandon struct{ error }

// Abandon fails the running call of user code with an error. It does not return.
func Abandon(err error) { panic(abandon{err}) }

// catch, when deferred, turns a panic into an error.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case abandon:
		*err = p.error
	default:
		// The frames up to the panic are ours.
		_, stack, _ := strings.Cut(string(debug.Stack()), "\npanic(")
		_, stack, _ = strings.Cut(stack, "\n")
		_, stack, _ = strings.Cut(stack, "\n")
		stack, _, _ = strings.Cut(stack, "\ngithub.com/stormcell-io/stormcell/internal/runtime.")
		*err = fmt.Errorf("%w: %v\n%s", errPanic, p, stack)
	}
}

// headline is as much of an error as is sent to other workers.
func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return clip(line, 1<<10)
}

// clip shortens a message to about limit bytes of valid text.
func clip(message string, limit int) string {
	if len(message) > limit {
		message = message[:limit] + "..."
	}
	return strings.ToValidUTF8(message, "\uFFFD")
}
