package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/checkpoint"
	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/rpc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

const (
	// storeTimeout bounds one piece of work on a topology's state, which reads manifests and never the state itself.
	storeTimeout = 30 * time.Second
	// keptAutomatic is how many automatic snapshots are kept of each occasion.
	keptAutomatic = 3
)

var errUnlinked = errors.New("is linked only into the topology's program, so nimbus cannot reach the state in it")

// kept is the state under a topology's name, in whichever store it is.
type kept struct {
	*checkpoint.Log
	name string
}

// withState runs work on a name's state. Its error holds none of the store's secrets.
func (n *Nimbus) withState(ctx context.Context, name string, where *pb.StoreRecord, work func(context.Context, kept) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	s, err := n.openStore(name, where)
	if err == nil {
		defer s.Close()
		err = work(ctx, kept{checkpoint.Open(s), name})
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s did not answer within %v: %w", storeTitle(where), storeTimeout, err)
	}
	return redacted{err, config.Values{"topology.state.provider.config": cmp.Or(string(where.GetConfig()), "null")}}
}

type redacted struct {
	error
	secrets config.Values
}

func (r redacted) Error() string { return r.secrets.Redact(r.error.Error()) }
func (r redacted) Unwrap() error { return r.error }

func (n *Nimbus) openStore(name string, where *pb.StoreRecord) (store.Store, error) {
	if where.GetProvider() == "" {
		l, err := n.leader()
		return ownStore{n.chunks, l, name}, err
	}
	named := func(alias string) bool { return strings.EqualFold(alias, where.GetProvider()) }
	if !slices.ContainsFunc(n.providers, func(p store.Provider) bool { return slices.ContainsFunc(p.Names, named) }) {
		return nil, fmt.Errorf("%s %w", storeTitle(where), errUnlinked)
	}
	return checkpoint.Choose(n.providers, name, config.Topology{StateProvider: where.GetProvider(), StateProviderConfig: where.GetConfig()})
}

func storeTitle(where *pb.StoreRecord) string {
	if where.GetProvider() == "" {
		return "the cluster's own store"
	}
	return fmt.Sprintf("the store %.128q", where.GetProvider())
}

// stateStatus is what an operator is told of work on state, given what could not be done. Nil stays nil.
func stateStatus(err error, format string, args ...any) error {
	if _, deposed := rpc.IsNotLeader(err); err == nil || deposed {
		return err
	}
	code := codes.Aborted
	switch s, isStatus := status.FromError(err); {
	case isStatus:
		return s.Err()
	case errors.Is(err, checkpoint.ErrNoSnapshot):
		code = codes.NotFound
	case errors.Is(err, checkpoint.ErrSnapshotExists):
		code = codes.AlreadyExists
	}
	return status.Errorf(code, "%s: %v", fmt.Sprintf(format, args...), err)
}

// summarize returns nil for a manifest that holds no state.
func summarize(m *pb.Manifest) *pb.Checkpoint {
	if len(m.GetParts()) == 0 && !m.GetFinished() {
		return nil
	}
	return summarizeSnapshot("", m)
}

// readableBy returns the last commit, if there is one, or says why that version could not go on from it.
func (k kept) readableBy(ctx context.Context, r cluster.Reader) (*pb.Checkpoint, error) {
	m, err := k.Current(ctx)
	if err != nil {
		return nil, err
	}
	return summarize(m), check(m, r)
}

// unreadable is the verdict that state does not suit a program.
type unreadable struct{ error }

func check(m *pb.Manifest, r cluster.Reader) error {
	err := checkpoint.Check(m, r.Graph, r.Tasks)
	if err == nil && r.Store == nil && len(m.GetParts()) > 0 {
		err = errors.New("the program has no epochs, so it would lose the saved positions: call Topology.ExactlyOnce, or kill the topology and submit it again")
	}
	if err != nil {
		return unreadable{err}
	}
	return nil
}

// An automatic snapshot is named for its occasion, and numbered.
var automaticName = regexp.MustCompile(`^before-(update|restore|fresh)-([0-9]{1,9})$`)

func parseAutomatic(name string) (occasion string, number int) {
	if match := automaticName.FindStringSubmatch(name); match != nil {
		number, _ = strconv.Atoi(match[2]) // the pattern has checked it
		return match[1], number
	}
	return "", 0
}

// nextAutomatic names the snapshot to save on an occasion.
func (k kept) nextAutomatic(ctx context.Context, occasion string) (string, error) {
	names, err := k.snapshotNames(ctx)
	last := 0
	for _, name := range names {
		if of, number := parseAutomatic(name); of == occasion {
			last = max(last, number)
		}
	}
	return fmt.Sprintf("before-%s-%d", occasion, last+1), err
}

// setAside saves the state as an automatic snapshot, unless there is none or it is damaged, and reports whether that
// snapshot exists. It may be repeated. Older ones of that occasion are dropped, all but spare.
func (k kept) setAside(ctx context.Context, as, spare string) (saved bool, err error) {
	m, err := k.Current(ctx)
	if err != nil {
		return false, unless(err, checkpoint.ErrDamaged)
	}
	names, err := k.snapshotNames(ctx)
	if saved = slices.Contains(names, as); err != nil || saved || summarize(m) == nil {
		return saved, err
	}
	if err := k.Save(ctx, as); err != nil {
		return false, err
	}
	occasion, newest := parseAutomatic(as)
	for _, name := range names {
		if of, number := parseAutomatic(name); of == occasion && number <= newest-keptAutomatic && name != spare {
			err = errors.Join(err, k.Forget(ctx, name))
		}
	}
	return true, err
}

// restore puts a snapshot in the state's place, which it first sets aside.
func (k kept) restore(ctx context.Context, snapshot, saveAs string) (saved bool, err error) {
	// State with a chunk that is out of reach is no reason to withhold a snapshot that is whole.
	if saved, err = k.setAside(ctx, saveAs, snapshot); errors.Is(err, errNoCopy) {
		saved, err = true, k.Save(ctx, saveAs)
	}
	if err != nil {
		return false, err
	}
	return saved, k.Restore(ctx, snapshot)
}

func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

func (k kept) snapshotNames(ctx context.Context) (names []string, err error) {
	snapshots, err := k.Snapshots(ctx)
	for _, s := range snapshots {
		names = append(names, s.Name)
	}
	return names, err
}

func (k kept) snapshot(ctx context.Context, name string) (*pb.Manifest, error) {
	snapshots, err := k.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(snapshots, func(s checkpoint.Snapshot) bool { return s.Name == name }); i >= 0 {
		return snapshots[i].Manifest, nil
	}
	return nil, fmt.Errorf("%w as %.128q: see what there is with `stormctl state list`", checkpoint.ErrNoSnapshot, name)
}
