package nimbus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/rpc"
)

const (
	// peerPatience outlasts the usual lease of a nimbus that has died, after which it is not waited for.
	peerPatience = 8 * time.Second
	peerRetry    = 100 * time.Millisecond
)

var errPeerGone = errors.New("it has left the cluster")

// peers is the live nimbuses, as etcd last had them.
type peers struct {
	self    string
	tls     *tls.Config
	members watched[[]string] // the leader first
	links   sync.Map          // by address, to a *rpc.Leader
}

func (p *peers) update(members []string) {
	if known, _ := p.members.get(); !slices.Equal(known, members) {
		p.members.set(members)
	}
}

// leader is the address of the leader, if that is another nimbus.
func (p *peers) leader() string {
	if members, _ := p.members.get(); len(members) > 0 && members[0] != p.self {
		return members[0]
	}
	return ""
}

func (p *peers) others() []string {
	members, _ := p.members.get()
	return slices.DeleteFunc(slices.Clone(members), func(address string) bool { return address == p.self })
}

// call runs f on a new connection to a peer.
func (p *peers) call(ctx context.Context, address string, f func(context.Context, grpc.ClientConnInterface) error) error {
	conn, err := rpc.Dial(address, p.tls)
	if err != nil {
		return err
	}
	defer conn.Close()
	return p.whileLive(ctx, address, func(ctx context.Context) error { return f(ctx, conn) })
}

// exchange is call for what is frequent, over a connection that is kept. f calls method.
func (p *peers) exchange(ctx context.Context, address, method string, f func(context.Context, grpc.ClientConnInterface) error) error {
	link, _ := p.links.LoadOrStore(address, rpc.DialLeader([]string{address}, p.tls))
	return p.whileLive(ctx, address, func(ctx context.Context) error { return link.(*rpc.Leader).Do(ctx, method, f) })
}

// all has an exchange with every other nimbus at once, and fails unless each has answered or left the cluster.
func (p *peers) all(ctx context.Context, method string, f func(context.Context, grpc.ClientConnInterface) error) error {
	var asking errgroup.Group
	for _, address := range p.others() {
		asking.Go(func() error {
			_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
				if err = p.exchange(ctx, address, method, f); err != nil && status.Code(err) != codes.Unavailable {
					err = backoff.Permanent(err)
				}
				return none, err
			}, backoff.WithBackOff(backoff.NewConstantBackOff(peerRetry)), backoff.WithMaxElapsedTime(peerPatience))
			if err == nil || errors.Is(err, errPeerGone) {
				return nil
			}
			return fmt.Errorf("nimbus %s did not take its copy: %s", address, status.Convert(err).Message())
		})
	}
	return asking.Wait()
}

// whileLive runs f, and gives up when the peer's lease ends, so that a frozen one cannot hang it.
func (p *peers) whileLive(ctx context.Context, address string, f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if members, _ := p.members.get(); !slices.Contains(members, address) {
		return errPeerGone
	}
	go func() {
		for ctx.Err() == nil {
			members, changed := p.members.get()
			if !slices.Contains(members, address) {
				cancel(errPeerGone)
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	err := f(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (p *peers) close() {
	p.links.Range(func(_, link any) bool {
		link.(*rpc.Leader).Close()
		return true
	})
}
