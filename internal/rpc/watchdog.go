package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// pulseInterval is how often a nimbus with a call in progress is asked whether it still runs.
const pulseInterval = time.Second

// Do runs a whole exchange with the leader, which calls method and may be run again if that nimbus no longer leads.
// It may take as long as it needs while the nimbus answers, and is cut off within seconds if that freezes.
func (l *Leader) Do(ctx context.Context, method string, exchange func(context.Context, grpc.ClientConnInterface) error) error {
	return l.call(ctx, method, func(conn *grpc.ClientConn) error {
		watched, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer time.AfterFunc(pulseInterval, func() {
			for answers(watched, conn, method) {
				if !sleep(watched, pulseInterval) {
					return
				}
			}
			cancel(status.Errorf(codes.Unavailable, "nimbus %s has stopped answering", conn.Target()[len(scheme):]))
		}).Stop()
		err := exchange(watched, conn)
		if err != nil && watched.Err() != nil && ctx.Err() == nil {
			return context.Cause(watched)
		}
		return err
	})
}

func answers(ctx context.Context, conn *grpc.ClientConn, method string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: method})
	return status.Code(err) != codes.DeadlineExceeded
}
