package rpc

import (
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	electionWait = 15 * time.Second
	electionPoll = 50 * time.Millisecond
)

// NotLeader returns the error with which a nimbus turns away what only the leader does. leader is "" if unknown.
func NotLeader(leader string) error {
	message := "this nimbus does not lead, and knows no leader"
	if leader != "" {
		message = "this nimbus does not lead; " + leader + " does"
	}
	s, _ := status.New(codes.Unavailable, message).WithDetails(&pb.NotLeader{Leader: leader}) // fails only for OK
	return s.Err()
}

// IsNotLeader reports whether err came from [NotLeader], and the leader that it names.
func IsNotLeader(err error) (leader string, ok bool) {
	for _, detail := range status.Convert(err).Details() {
		if d, ok := detail.(*pb.NotLeader); ok {
			return d.GetLeader(), true
		}
	}
	return "", false
}

// Leader is a connection to whichever nimbus leads. Before each call it asks who would take it, so a call is never
// sent to a nimbus that is frozen or standing by, and never has to be sent twice.
//
// A call fails with UNAVAILABLE at once if no nimbus answers, and after 15 s if some do but none leads.
type Leader struct {
	tls   *tls.Config
	seeds []string

	mu      sync.Mutex
	learned []string
	last    string // who took the last call
	conns   map[string]*grpc.ClientConn
	closed  bool
}

var _ grpc.ClientConnInterface = (*Leader)(nil)

// DialLeader returns a connection to the leader, which is one of seeds (host:port) or is known to one of them.
func DialLeader(seeds []string, config *tls.Config) *Leader {
	return &Leader{tls: config, seeds: slices.Clone(seeds), conns: map[string]*grpc.ClientConn{}}
}

// Learn gives the nimbuses to try besides the seeds, in place of those given before.
func (l *Leader) Learn(addresses []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learned = slices.Clone(addresses)
}

// Close ends every call and connection.
func (l *Leader) Close() error {
	l.mu.Lock()
	conns := l.conns
	l.conns, l.closed = nil, true
	l.mu.Unlock()
	for _, conn := range conns {
		conn.Close()
	}
	return nil
}

// Invoke makes a unary call to the leader.
func (l *Leader) Invoke(ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error {
	return l.call(ctx, method, func(conn *grpc.ClientConn) error { return conn.Invoke(ctx, method, req, reply, opts...) })
}

// NewStream opens a stream to the leader. If that stops leading, even in silence, the stream ends, and the next one
// finds the new leader. The method must be one that only the leader serves.
func (l *Leader) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (stream grpc.ClientStream, err error) {
	err = l.call(ctx, method, func(conn *grpc.ClientConn) error {
		stream, err = l.openStream(ctx, conn, desc, method, opts)
		return err
	})
	return stream, err
}

// Any is for a method that every nimbus serves. It runs try on one after another until it succeeds.
func (l *Leader) Any(ctx context.Context, method string, try func(grpc.ClientConnInterface) error) error {
	failed := failures{}
	for {
		found, err := l.search(ctx, method, failed)
		if err != nil {
			return err
		}
		if found.conn == nil {
			return status.Error(codes.Unavailable, failed.String())
		}
		if failed[found.address] = try(found.conn); failed[found.address] == nil {
			return nil
		}
	}
}

func (l *Leader) call(ctx context.Context, method string, do func(*grpc.ClientConn) error) error {
	giveUp := time.Now().Add(electionWait)
	failed := failures{}
	for {
		found, err := l.search(ctx, method, failed)
		if err != nil {
			return err
		}
		if found.conn != nil {
			l.prefer(found.address)
			err := do(found.conn)
			leader, deposed := IsNotLeader(err)
			if !deposed {
				return err
			}
			failed[found.address] = err
			l.prefer(leader)
			continue
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(failed)), standsBy) {
			return status.Errorf(codes.Unavailable, "cannot reach nimbus (%s): check that it runs and that nimbus.seeds is right", failed)
		}
		if time.Now().Before(giveUp) && sleep(ctx, electionPoll) {
			clear(failed)
			continue
		}
		return status.Errorf(codes.Unavailable, "no nimbus leads (%s): check their logs and that etcd is up", failed)
	}
}

func (l *Leader) prefer(address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = address
}

func standsBy(err error) bool {
	_, ok := IsNotLeader(err)
	return ok
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
