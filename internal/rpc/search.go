package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	headStart    = 100 * time.Millisecond // of the nimbus that took the last call
	probeTimeout = 4 * time.Second
)

var errNoAnswer = errors.New("no answer")

// answer is what one nimbus said when asked whether it would take a call.
type answer struct {
	address string
	conn    *grpc.ClientConn
	err     error
}

// search returns the first nimbus that would take a call to method, or the zero answer. It passes over those in
// failed, and adds to it. The error is a refusal of the caller, or the caller's own cancellation.
func (l *Leader) search(ctx context.Context, method string, failed failures) (answer, error) {
	probes, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer)
	waiting := map[string]bool{}
	send := func(address string) {
		waiting[address] = true
		go func() {
			select {
			case answers <- l.probe(probes, address, method):
			case <-probes.Done():
			}
		}()
	}
	ask := func(addresses ...string) {
		for _, address := range addresses {
			if address != "" && !waiting[address] && failed[address] == nil {
				send(address)
			}
		}
	}

	l.mu.Lock()
	last, all := l.last, slices.Concat(l.seeds, l.learned)
	l.mu.Unlock()
	if ask(last); len(waiting) == 0 {
		ask(all...)
	}
	widen, began := time.NewTicker(headStart), time.Now()
	defer widen.Stop()
	for len(waiting) > 0 {
		select {
		case <-widen.C:
			ask(all...)
			// A standby may be elected while the old leader's answer is still awaited.
			for address, err := range failed {
				if standsBy(err) && !waiting[address] && time.Since(began) < probeTimeout {
					send(address)
				}
			}
		case a := <-answers:
			switch status.Code(a.err) {
			case codes.OK:
				return a, nil
			case codes.Unauthenticated, codes.PermissionDenied, codes.ResourceExhausted:
				return answer{}, a.err
			}
			delete(waiting, a.address)
			if ctx.Err() == nil || failed[a.address] == nil {
				failed[a.address] = a.err
			}
			leader, _ := IsNotLeader(a.err)
			ask(leader)
			ask(all...)
		case <-ctx.Done():
			for address := range waiting {
				failed[address] = cmp.Or(failed[address], errNoAnswer)
			}
			clear(waiting)
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return answer{}, status.FromContextError(ctx.Err()).Err()
	}
	return answer{}, nil
}

func (l *Leader) probe(ctx context.Context, address, method string) answer {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for redialed := false; ; redialed = true {
		conn, err := l.conn(address)
		if err != nil {
			return answer{address: address, err: err}
		}
		established := conn.GetState() == connectivity.Ready
		_, err = health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: method})
		switch code := status.Code(err); {
		case code == codes.DeadlineExceeded:
			err = errNoAnswer
		case code == codes.Canceled && ctx.Err() == nil:
			continue // another probe dropped the connection
		case code == codes.Unavailable && conn.GetState() != connectivity.Ready:
			// Left alone it would redial for ever, and answer the next probe with this stale error.
			l.drop(address, conn)
			if established && !redialed {
				continue
			}
		case code == codes.Unauthenticated && established && !redialed:
			// The connection has outlived the certificate it was made with; a new one shows the renewed certificate.
			l.drop(address, conn)
			continue
		}
		return answer{address, conn, err}
	}
}

func (l *Leader) conn(address string) (*grpc.ClientConn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errors.New("the connection has been closed")
	}
	if l.conns[address] == nil {
		conn, err := Dial(address, l.tls)
		if err != nil {
			return nil, err
		}
		l.conns[address] = conn
	}
	return l.conns[address], nil
}

func (l *Leader) drop(address string, conn *grpc.ClientConn) {
	l.mu.Lock()
	if l.conns[address] == conn {
		delete(l.conns, address)
	}
	l.mu.Unlock()
	conn.Close()
}

// failures says, by address, why each nimbus did not take a call.
type failures map[string]error

// transportNoise matches gRPC's wrapping around the cause of a failed connection.
var transportNoise = regexp.MustCompile(`^connection error: desc = "(?:transport: )?(?:Error while dialing: |authentication handshake failed: |error reading server preface: )?(?:dial tcp \S+ connect: )?(.*)"$`)

func (f failures) String() string {
	if len(f) == 0 {
		return "no address is known"
	}
	var lines []string
	for _, address := range slices.Sorted(maps.Keys(f)) {
		cause := transportNoise.ReplaceAllString(status.Convert(f[address]).Message(), "$1")
		lines = append(lines, fmt.Sprintf("%s: %s", address, strings.ReplaceAll(cause, `\"`, `"`)))
	}
	return strings.Join(lines, "; ")
}
