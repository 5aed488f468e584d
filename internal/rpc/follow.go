package rpc

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// recheckPeriod is how often an open stream looks for a new leader.
const recheckPeriod = 500 * time.Millisecond

var errSucceeded = status.Error(codes.Unavailable, "this nimbus has fallen silent, and another leads")

// followedStream is a stream that is given up once another nimbus leads.
//
// A leader that is frozen or cut off cannot say that it has been deposed, and keepalive takes longer to notice than
// its successor waits for a supervisor before it moves the workers.
type followedStream struct {
	grpc.ClientStream
	ctx context.Context
}

func (l *Leader) openStream(ctx context.Context, conn *grpc.ClientConn, desc *grpc.StreamDesc, method string, opts []grpc.CallOption) (grpc.ClientStream, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stream, err := conn.NewStream(ctx, desc, method, opts...)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	go func() {
		for open := stream.Context(); sleep(open, recheckPeriod); {
			if l.succeeded(open, conn, method) {
				cancel(errSucceeded)
			}
		}
		cancel(nil)
	}()
	return followedStream{stream, ctx}, nil
}

// succeeded reports whether another nimbus has taken over from the one at conn.
func (l *Leader) succeeded(ctx context.Context, conn *grpc.ClientConn, method string) bool {
	brief, cancel := context.WithTimeout(ctx, headStart)
	defer cancel()
	_, err := health.NewHealthClient(conn).Check(brief, &health.HealthCheckRequest{Service: method})
	if err == nil {
		return false
	}
	// The search leaves conn out, since a failed probe would close it under the stream.
	found, _ := l.search(ctx, method, failures{strings.TrimPrefix(conn.Target(), scheme): errNoAnswer})
	if found.conn != nil {
		l.prefer(found.address)
	}
	return found.conn != nil
}

func (s followedStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if status.Code(err) == codes.Canceled && errors.Is(context.Cause(s.ctx), errSucceeded) {
		return errSucceeded
	}
	return err
}
