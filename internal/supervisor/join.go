package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// credentials returns the node's credentials from dir, and joins the cluster if there are no usable ones.
func credentials(ctx context.Context, cluster *stormyaml.Cluster, dir string, log *slog.Logger) (*pki.Credentials, error) {
	id, token := cluster.Supervisor.ID, cluster.Supervisor.JoinToken
	join := func(ctx context.Context) (*pki.Credentials, error) {
		return rpc.Join(ctx, cluster.Nimbus.Seeds, token, id, pb.TokenKind_TOKEN_KIND_JOIN, dir)
	}

	creds, err := openCredentials(dir, id)
	if err == nil {
		if parsed, _ := pki.ParseToken(token); token == "" || parsed.ID == creds.Identity().Token {
			return creds, nil
		}
		// A new token is how a node that was shut out returns. One that is stale must not keep a good node down.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		joined, err := join(ctx)
		if err != nil {
			log.Warn("cannot join with the new token; keeping the present credentials", "error", err)
			return creds, nil
		}
		return joined, nil
	}
	if token == "" {
		return nil, fmt.Errorf("%w: make a token with `stormctl token create`, and give it with --join or in STORMCELL_JOIN_TOKEN", err)
	}

	// Machines boot in any order, so nimbus is waited for.
	var complaint string
	for failures := 0; sleep(ctx, backoff(failures, maxAttendBackoff)); failures++ {
		if creds, err = join(ctx); err == nil {
			log.Info("joined the cluster", "node", id)
			return creds, nil
		}
		if status.Code(err) != codes.Unavailable {
			break
		}
		if err.Error() != complaint {
			complaint = err.Error()
			log.Warn("cannot join yet; will keep trying", "error", err)
		}
	}
	return nil, fmt.Errorf("cannot join the cluster: %w", err)
}

func openCredentials(dir, id string) (*pki.Credentials, error) {
	creds, err := pki.Open(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("this node has not joined a cluster (there are no credentials in %s)", dir)
	case err != nil:
		return nil, err
	case creds.Identity().Role != pki.Supervisor || creds.Identity().Name != id:
		return nil, fmt.Errorf("the credentials in %s are those of %s, but supervisor.id is %q; set that back, or join afresh", dir, creds.Identity(), id)
	case time.Now().After(creds.Expires()):
		return nil, fmt.Errorf("this node's certificate expired at %s", creds.Expires().Format(time.RFC3339))
	}
	return creds, nil
}
