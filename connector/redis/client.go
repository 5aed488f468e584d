package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/stormcell-io/stormcell/storm/store"
)

const maxValueBytes = store.MaxChunkBytes

// transferTime is what a call may take on top of the timeout, so that a slow link can still move a large value.
func transferTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second >> 20 }

// A client is a pool of connections to a server or a Cluster.
type client struct {
	redis   goredis.UniversalClient
	address string
	timeout time.Duration
}

// call runs commands that move about that many bytes. go-redis heeds a deadline but not a cancellation, so do runs
// on its own goroutine and may outlive call: it must share no buffer with the caller.
func call[T any](ctx context.Context, c *client, bytes int, do func(context.Context) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	limited, cancel := context.WithTimeout(ctx, c.timeout+transferTime(bytes))
	defer cancel()

	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = do(limited)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, c.explain(ctx.Err())
	case err := <-done:
		if err != nil {
			return none, c.explain(cmp.Or(ctx.Err(), err))
		}
		return result, nil
	}
}

// explain adds the server's address to an error, and the next step if there is a plain one.
func (c *client) explain(err error) error {
	text, advice := err.Error(), ""
	_, moved := goredis.IsMovedError(err)
	switch {
	case goredis.IsAuthError(err):
		advice = `: check "username" and "password"`
	case goredis.IsOOMError(err):
		advice = ": raise the server's maxmemory"
	case strings.Contains(text, "cluster support disabled"):
		advice = `: name a single server with "url"`
	case moved && !c.clustered():
		advice = `: name the nodes of a Cluster with "cluster"`
	}
	// A server quotes the arguments of a command that it does not know, and that may be AUTH.
	if start, _, quotes := strings.Cut(text, ", with args beginning with"); quotes {
		err = errors.New(start)
	}
	return fmt.Errorf("redis at %s: %w%s", c.address, err, advice)
}

func (c *client) clustered() bool {
	_, is := c.redis.(*goredis.ClusterClient)
	return is
}
