package nimbus

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// revocations knows which tokens have been revoked. That is for ever, so news of it may come in any order.
type revocations struct {
	mu     sync.Mutex
	tokens map[string]*standing
}

// standing is a context that ends when its token is revoked.
type standing struct {
	context.Context
	revoke context.CancelFunc
}

func (r *revocations) of(token string) *standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tokens[token] == nil {
		if r.tokens == nil {
			r.tokens = map[string]*standing{}
		}
		ctx, revoke := context.WithCancel(context.Background())
		r.tokens[token] = &standing{ctx, revoke}
	}
	return r.tokens[token]
}

// learn takes in the tokens among the records. One that cannot be read counts as revoked.
func (r *revocations) learn(records []record.Write) {
	for _, rec := range records {
		if id, ok := strings.CutPrefix(rec.Key, record.Tokens); ok && id != "" {
			if token := new(pb.TokenRecord); record.Decode(rec.Key, rec.Value, token) != nil || token.GetInfo().GetRevoked() {
				r.of(id).revoke()
			}
		}
	}
}

func (r *revocations) check(id pki.Identity) error {
	if r.of(id.Token).Err() == nil {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "%s joined with token %s, which has been revoked: join again with a new token", id, id.Token)
}

// guard ends a stream when its caller's token is revoked.
func (r *revocations) guard(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	id, err := pki.Caller(stream.Context())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	defer context.AfterFunc(r.of(id.Token).Context, func() { cancel(r.check(id)) })()
	return handler(srv, &guardedStream{stream, ctx, func() error { return r.check(id) }})
}

type guardedStream struct {
	grpc.ServerStream
	ctx   context.Context
	check func() error
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) SendMsg(m any) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (s *guardedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.check()
}
