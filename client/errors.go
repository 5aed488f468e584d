package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The kinds of error, for [errors.Is].
var (
	ErrUnreachable   = errors.New("nimbus cannot be reached")
	ErrNoCredentials = errors.New("no usable credentials")
	ErrDenied        = errors.New("the credentials were refused")
	ErrNotFound      = errors.New("no such topology, node, token, state or snapshot")
	ErrExists        = errors.New("the name is in use")
	ErrInvalid       = errors.New("invalid input")
	ErrWrongStatus   = errors.New("not possible in the present state")
	ErrNoRoom        = errors.New("no room in the cluster")
	ErrBuild         = errors.New("the program does not build")
	ErrNotTopology   = errors.New("the program is not a topology")
	ErrProtocol      = errors.New("the program was built for another version of Stormcell")
	ErrNotRunning    = errors.New("the topology does not run")
	ErrState         = errors.New("the stored state does not suit, or is out of reach")
	ErrUndone        = errors.New("the update was undone")
)

var kinds = map[codes.Code]error{
	codes.Unavailable:        ErrUnreachable,
	codes.Unauthenticated:    ErrDenied,
	codes.PermissionDenied:   ErrDenied,
	codes.NotFound:           ErrNotFound,
	codes.AlreadyExists:      ErrExists,
	codes.InvalidArgument:    ErrInvalid,
	codes.FailedPrecondition: ErrWrongStatus,
	codes.ResourceExhausted:  ErrNoRoom,
	codes.Aborted:            ErrState,
	codes.Canceled:           context.Canceled,
	codes.DeadlineExceeded:   context.DeadlineExceeded,
}

// A failure has a kind that its message does not repeat.
type failure struct{ kind, err error }

func (f failure) Error() string        { return f.err.Error() }
func (f failure) Unwrap() error        { return f.err }
func (f failure) Is(target error) bool { return target == f.kind }

func failf(kind error, format string, args ...any) error {
	return failure{kind, fmt.Errorf(format, args...)}
}

// fromRPC turns a gRPC status into its message and kind. Nil stays nil.
func fromRPC(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	if err.Error() != s.Err().Error() { // already put into words
		return failure{kinds[s.Code()], err}
	}
	return failure{kinds[s.Code()], errors.New(s.Message())}
}
