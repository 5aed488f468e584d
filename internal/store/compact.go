package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// compactInterval is the least history that an external etcd keeps, for the sake of its other users.
const compactInterval = 10 * time.Minute

// keepCompacted drops etcd's history that is older than interval, until stop is called. By default etcd keeps every
// revision, and each checkpoint adds some, so it would reach its quota and refuse all writes.
func (s *Store) keepCompacted(interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(s.client.Ctx())
	var running sync.WaitGroup
	running.Go(func() {
		for old := int64(0); ctx.Err() == nil; sleep(ctx, interval) {
			// Other calls report an etcd that is away.
			if now, err := s.read(ctx, "", clientv3.WithCountOnly()); err == nil {
				s.compact(ctx, old)
				old = now.Header.GetRevision()
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Store) compact(ctx context.Context, revision int64) {
	if revision == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Another nimbus, or etcd itself, may have gone further.
	if _, err := s.client.Compact(limited, revision); err != nil && !errors.Is(err, rpctypes.ErrCompacted) && ctx.Err() == nil {
		s.log.Warn("cannot drop the old revisions of "+s.name+": start it with --auto-compaction-retention=1h", "cause", err)
	}
}
