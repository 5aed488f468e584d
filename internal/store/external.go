package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func dial(o Options) (*clientv3.Client, error) {
	for _, endpoint := range o.Endpoints {
		if strings.Contains(endpoint, "@") { // it is not shown, as it may hold a password
			return nil, errors.New("storm.etcd.endpoints: one has a user name in it: leave that out, since nimbus logs in with its certificate")
		}
		if err := checkEndpoint(endpoint, o.CA != "" && o.Cert != ""); err != nil {
			return nil, fmt.Errorf("storm.etcd.endpoints: %s: %w", endpoint, err)
		}
	}
	files := transport.TLSInfo{TrustedCAFile: o.CA, CertFile: o.Cert, KeyFile: o.Key, MinVersion: tls.VersionTLS13}
	secure, err := files.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading storm.etcd.tls.ca, .cert and .key: %w", err)
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryInterval, time.Second
	cfg := clientv3.Config{
		Endpoints:            o.Endpoints,
		TLS:                  secure,
		DialKeepAliveTime:    10 * time.Second, // the least that gRPC allows
		DialKeepAliveTimeout: recheck,
		DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: requestTimeout}),
			grpc.WithChainUnaryInterceptor(explainTimeout),
		},
		Logger: zap.NewNop(),
	}
	return clientv3.New(cfg)
}

// checkEndpoint insists on mutual TLS, on loopback too: etcd holds the cluster's signing key.
func checkEndpoint(endpoint string, certified bool) error {
	address, plain := strings.CutPrefix(endpoint, "http://")
	if _, _, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")); err != nil {
		return errors.New("not an address: write it as https://HOST:PORT")
	}
	switch {
	case !certified:
		return errors.New("etcd needs mutual TLS, or any process that reaches it could take the cluster's keys: use https:// and set storm.etcd.tls.ca, storm.etcd.tls.cert and storm.etcd.tls.key")
	case plain:
		return errors.New("http:// turns off the TLS that the other settings ask for: write https://")
	}
	return nil
}

// explainTimeout keeps gRPC's account of why no connection came, such as a refused certificate. The etcd client would
// replace it with a bare "context deadline exceeded".
func explainTimeout(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, cc, opts...)
	if status.Code(err) == codes.DeadlineExceeded {
		return fmt.Errorf("no answer (%s)", status.Convert(err).Message())
	}
	return err
}
