package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/rpc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// cache is the node's copies of blobs. Workers that need the same one share a download.
type cache struct {
	store  *blob.Store
	nimbus *rpc.Leader
	log    *slog.Logger

	mu       sync.Mutex
	claimed  map[string]chan struct{} // closed when the claim ends
	verified map[string]fs.FileInfo   // the file as it was when its digest was last checked
}

// use calls f with the path of a sound copy of a blob, which nothing removes meanwhile. A copy that looks as it did
// when it was checked is not read again, unless suspect is set.
func (c *cache) use(ctx context.Context, digest string, suspect bool, f func(path string) error) error {
	if err := blob.CheckDigest(digest); err != nil {
		return err
	}
	verified, err := c.claim(ctx, digest)
	if err != nil {
		return err
	}
	defer func() { c.unclaim(digest, verified) }()
	path := c.store.Path(digest)
	if suspect || !unchanged(path, verified) {
		verified = nil
		if err := c.refresh(ctx, digest); err != nil {
			return err
		}
		if verified, err = os.Stat(path); err != nil {
			return err
		}
	}
	return f(path)
}

func unchanged(path string, was fs.FileInfo) bool {
	is, err := os.Stat(path)
	return err == nil && os.SameFile(is, was) && is.Size() == was.Size() && is.ModTime().Equal(was.ModTime())
}

func (c *cache) refresh(ctx context.Context, digest string) error {
	err := c.store.Verify(digest)
	if err == nil {
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("fetching a damaged blob again", "error", err)
	}
	err = c.nimbus.Any(ctx, pb.BlobService_Download_FullMethodName, func(conn grpc.ClientConnInterface) error {
		return c.store.Fetch(ctx, pb.NewBlobServiceClient(conn), digest)
	})
	if err != nil {
		return fmt.Errorf("no nimbus could supply it (%s)", status.Convert(err).Message())
	}
	return nil
}

func (c *cache) remove(ctx context.Context, digest string) error {
	if _, err := c.claim(ctx, digest); err != nil {
		return err
	}
	defer c.unclaim(digest, nil)
	return c.store.Remove(digest)
}

// claim waits to be the only one at work on a blob.
func (c *cache) claim(ctx context.Context, digest string) (verified fs.FileInfo, err error) {
	for {
		c.mu.Lock()
		ended, taken := c.claimed[digest]
		if !taken {
			c.claimed[digest] = make(chan struct{})
			verified = c.verified[digest]
		}
		c.mu.Unlock()
		if !taken {
			return verified, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *cache) unclaim(digest string, verified fs.FileInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.claimed[digest])
	delete(c.claimed, digest)
	if c.verified[digest] = verified; verified == nil {
		delete(c.verified, digest)
	}
}
