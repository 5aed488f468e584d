package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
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
	secure := o.CA != "" || o.Cert != "" || o.Key != ""
	for _, endpoint := range o.Endpoints {
		secure = secure || strings.HasPrefix(endpoint, "https://")
	}
	for _, endpoint := range o.Endpoints {
		if err := checkEndpoint(endpoint, secure, o.Cert != ""); err != nil {
			return nil, fmt.Errorf("storm.etcd.endpoints: %s: %w", endpoint, err)
		}
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryInterval, time.Second
	cfg := clientv3.Config{
		Endpoints:            o.Endpoints,
		DialKeepAliveTime:    10 * time.Second, // the least that gRPC allows
		DialKeepAliveTimeout: recheck,
		DialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: requestTimeout}),
			grpc.WithChainUnaryInterceptor(explainTimeout),
		},
		Logger: zap.NewNop(),
	}
	if secure {
		var err error
		files := transport.TLSInfo{TrustedCAFile: o.CA, CertFile: o.Cert, KeyFile: o.Key, MinVersion: tls.VersionTLS13}
		if cfg.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("reading storm.etcd.tls.ca, .cert and .key: %w", err)
		}
	}
	return clientv3.New(cfg)
}

// checkEndpoint insists on mutual TLS beyond loopback: etcd holds the cluster's signing key.
func checkEndpoint(endpoint string, secure, certified bool) error {
	address, plain := strings.CutPrefix(endpoint, "http://")
	host, _, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/"))
	if err != nil {
		return errors.New("not an address: write it as https://HOST:PORT")
	}
	ip, _ := netip.ParseAddr(host)
	switch {
	case plain && secure:
		return errors.New("http:// turns off the TLS that the other settings ask for: write https://")
	case strings.EqualFold(host, "localhost") || ip.IsLoopback() || certified:
		return nil
	}
	return errors.New("etcd beyond loopback needs mutual TLS: use https:// and set storm.etcd.tls.ca, storm.etcd.tls.cert and storm.etcd.tls.key")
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
