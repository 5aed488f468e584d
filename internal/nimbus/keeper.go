package nimbus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	// blobGrace is how long a blob outlives its last use or mention, which covers the time between upload and submit.
	blobGrace       = time.Hour
	collectInterval = time.Minute
)

// keeper looks after this nimbus's copies of the blobs.
type keeper struct {
	*blob.Store
	peers *peers
	log   *slog.Logger

	programs  watched[[]record.Write]  // in use; nil until etcd has been read
	lost      watched[map[string]bool] // in use, and on no live nimbus
	fetches   singleflight.Group
	mu        sync.Mutex // orders changes to lost, and claims against the collector
	collected time.Time
}

// claim reports whether a blob is here and, if so, begins its grace again.
func (k *keeper) claim(digest string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.Touch(digest) == nil
}

// sound is claim, but reads the blob through and removes it if it is damaged.
func (k *keeper) sound(digest string) bool {
	if !k.claim(digest) {
		return false
	}
	err := k.Verify(digest)
	if errors.Is(err, blob.ErrCorrupt) {
		k.log.Warn("removing a damaged blob", "error", errors.Join(err, k.Remove(digest)))
	}
	return err == nil
}

// obtain makes sure that a blob is here, by fetching it from a peer if need be.
func (k *keeper) obtain(ctx context.Context, digest string) error {
	for !k.claim(digest) {
		_, err, shared := k.fetches.Do(digest, func() (any, error) { return nil, k.fetch(ctx, digest) })
		// A fetch that was given up by whoever began it says nothing about the blob.
		if abandoned := shared && ctx.Err() == nil && errors.Is(err, errAbandoned); !abandoned {
			return err
		}
	}
	return nil
}

var errAbandoned = errors.New("the fetch was given up")

func (k *keeper) fetch(ctx context.Context, digest string) error {
	var failures []string
	for _, address := range k.peers.others() {
		err := k.peers.call(ctx, address, func(ctx context.Context, conn grpc.ClientConnInterface) error {
			return k.Fetch(ctx, pb.NewBlobServiceClient(conn), digest)
		})
		if err == nil {
			k.found(digest)
			return nil
		}
		if ctx.Err() != nil {
			return errAbandoned
		}
		failures = append(failures, fmt.Sprintf(" (%s: %s)", address, status.Convert(err).Message()))
	}
	return fmt.Errorf("blob %.12s is on no live nimbus%s: upload it", digest, strings.Join(failures, ""))
}

// found notes that a blob has been stored.
func (k *keeper) found(digest string) {
	k.setLost(func(lost map[string]bool) { delete(lost, digest) })
}

func (k *keeper) setLost(change func(lost map[string]bool)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	was, _ := k.lost.get()
	lost := map[string]bool{}
	maps.Copy(lost, was)
	if change(lost); !maps.Equal(lost, was) {
		k.lost.set(lost)
	}
}

// keep tends the blobs on each listing of the programs, and as soon as the live nimbuses change, until ctx ends.
func (k *keeper) keep(ctx context.Context) {
	for ctx.Err() == nil {
		programs, listed := k.programs.get()
		_, membersChanged := k.peers.members.get()
		if programs != nil {
			k.tend(ctx, programs)
		}
		select {
		case <-listed:
		case <-membersChanged:
		case <-ctx.Done():
		}
	}
}

// tend takes a fresh listing of the programs in use. It collects the blobs that none needs, and fetches those that
// are missing.
func (k *keeper) tend(ctx context.Context, programs []record.Write) {
	used, understood := map[string]bool{}, true
	for _, r := range programs {
		program := new(pb.Program)
		if record.Decode(r.Key, r.Value, program) != nil {
			understood = false
			continue
		}
		for _, digest := range cluster.Digests(program) {
			used[digest] = true
		}
	}
	if now := time.Now(); understood && now.Sub(k.collected) >= collectInterval {
		k.collected = now
		if err := k.collect(used, now); err != nil {
			k.log.Warn("cannot collect unused blobs", "error", err)
		}
	}
	k.setLost(func(lost map[string]bool) {
		maps.DeleteFunc(lost, func(digest string, _ bool) bool { return !used[digest] })
	})
	if members, _ := k.peers.members.get(); len(members) == 0 {
		return // it is too early to know whom to ask
	}
	for digest := range used {
		if k.Has(digest) {
			continue
		}
		if err := k.obtain(ctx, digest); err != nil && ctx.Err() == nil {
			k.setLost(func(lost map[string]bool) {
				if !lost[digest] && !k.Has(digest) {
					lost[digest] = true
					k.log.Error("a blob in use is lost", "error", err)
				}
			})
		}
	}
}

func (k *keeper) collect(used map[string]bool, now time.Time) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	blobs, err := k.List()
	for _, b := range blobs {
		if used[b.Digest] {
			err = errors.Join(err, k.Touch(b.Digest))
		} else if now.Sub(b.Time) > blobGrace {
			err = errors.Join(err, k.Remove(b.Digest))
		}
	}
	return err
}
