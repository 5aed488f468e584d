// Package rpc holds the gRPC settings that every link in a cluster shares, and finds the leading nimbus.
package rpc

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
)

const (
	// Both ends ping after pingAfter of silence, the least that grpc-go allows a client, and hang up pingTimeout later.
	pingAfter   = 10 * time.Second
	pingTimeout = 4 * time.Second

	handshakeTimeout = 10 * time.Second
	stopGrace        = time.Second
	maxHeaderBytes   = 16 << 10
	maxRequestBytes  = 16 << 20
)

// NewServer returns a server that speaks mutual TLS and puts every call to authorize first. Refusals are logged.
//
// It also answers the standard health check, taking the name of a method for the service: "serving" means that
// authorize would let this caller call it now. A [Leader] relies on that, so authorize should have no side effects,
// and on a nimbus that does not lead it returns [NotLeader] for what only the leader does.
func NewServer(creds *pki.Credentials, authorize func(ctx context.Context, fullMethod string) error, log *slog.Logger, opts ...grpc.ServerOption) *grpc.Server {
	g := &gate{authorize: authorize, log: log, logLimit: rate.NewLimiter(10, 100)}
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(loggedHandshakes{credentials.NewTLS(creds.ServerTLS()), g}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		grpc.ChainUnaryInterceptor(g.unary),
		grpc.ChainStreamInterceptor(g.stream),
	}, opts...)...)
	health.RegisterHealthServer(server, g)
	return server
}

// Stop gives a server's calls a second to finish, and then cuts them off.
func Stop(server *grpc.Server) {
	stopped := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopGrace):
		// Stop closes the connections at once, but may then wait behind GracefulStop for a handler that is stuck.
		go server.Stop()
		select {
		case <-stopped:
		case <-time.After(stopGrace):
		}
	}
}

// gate stands before a server's handlers.
type gate struct {
	health.UnimplementedHealthServer
	authorize func(ctx context.Context, fullMethod string) error
	log       *slog.Logger
	logLimit  *rate.Limiter // a stranger must not be able to fill the disk
	unlogged  atomic.Int64
}

func (g *gate) admit(ctx context.Context, method string) error {
	err := g.authorize(ctx, method)
	if code := status.Code(err); code == codes.Unauthenticated || code == codes.PermissionDenied {
		p, _ := peer.FromContext(ctx)
		g.logRefusal("refused a call", p.Addr, status.Convert(err).Message(), slog.String("method", method))
	}
	return err
}

func (g *gate) logRefusal(what string, from net.Addr, reason string, attrs ...slog.Attr) {
	if !g.logLimit.Allow() {
		g.unlogged.Add(1)
		return
	}
	attrs = append(attrs, slog.String("from", from.String()), slog.String("reason", reason))
	if n := g.unlogged.Swap(0); n > 0 {
		attrs = append(attrs, slog.Int64("more_not_logged", n))
	}
	g.log.LogAttrs(context.Background(), slog.LevelWarn, what, attrs...)
}

func (g *gate) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if info.FullMethod != health.Health_Check_FullMethodName {
		if err := g.admit(ctx, info.FullMethod); err != nil {
			return nil, err
		}
	}
	return handler(ctx, req)
}

func (g *gate) stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if err := g.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handler(srv, stream)
}

// Check says whether the caller may call the method that req names.
func (g *gate) Check(ctx context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	const maxMethodBytes = 256
	if len(req.GetService()) > maxMethodBytes {
		return nil, status.Errorf(codes.InvalidArgument, "a method's name has at most %d bytes", maxMethodBytes)
	}
	if err := g.admit(ctx, req.GetService()); err != nil {
		return nil, err
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}

// loggedHandshakes reports the clients that TLS turns away, which never reach an interceptor.
type loggedHandshakes struct {
	credentials.TransportCredentials
	gate *gate
}

func (h loggedHandshakes) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ServerHandshake(raw)
	// A client that hangs up, as one does on finding the leader elsewhere, was not refused.
	if _, hungUp := errors.AsType[*net.OpError](err); err != nil && !hungUp && !errors.Is(err, io.EOF) {
		h.gate.logRefusal("refused a connection", raw.RemoteAddr(), err.Error())
	}
	return conn, info, err
}
