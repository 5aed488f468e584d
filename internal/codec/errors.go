package codec

import (
	"errors"
	"fmt"
)

// A valueError is a value that cannot be sent, and the fields that lead to it.
type valueError struct {
	path  string
	cause error
}

func badValue(format string, args ...any) error {
	return &valueError{cause: fmt.Errorf(format, args...)}
}

func (e *valueError) Error() string {
	if e.path == "" {
		return "it holds " + e.cause.Error()
	}
	return fmt.Sprintf("field %s holds %v", e.path, e.cause)
}

func (e *valueError) Unwrap() error { return e.cause }

// inField adds an enclosing field to the path of a valueError. The limits on
// size and depth concern the whole tuple, and pass through as they are.
func inField(name string, err error) error {
	e, ok := errors.AsType[*valueError](err)
	if !ok {
		return err
	}
	if e.path != "" {
		name += "." + e.path
	}
	return &valueError{name, e.cause}
}
