package nimbus

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"

	"google.golang.org/grpc"

	"github.com/stormcell-io/stormcell/internal/rpc"
)

var errPeerGone = errors.New("it has left the cluster")

// peers is the live nimbuses, as etcd last had them.
type peers struct {
	self    string
	tls     *tls.Config
	members watched[[]string] // the leader first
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

// call runs f on a connection to a peer. It gives up when the peer's lease ends, so a frozen one cannot hang it.
func (p *peers) call(ctx context.Context, address string, f func(context.Context, grpc.ClientConnInterface) error) error {
	conn, err := rpc.Dial(address, p.tls)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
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
	if err = f(ctx, conn); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
