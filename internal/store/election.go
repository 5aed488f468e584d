package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const (
	// resignTimeout bounds the revoking of a lease, which expires anyway.
	resignTimeout = time.Second
	// maxOperations is etcd's default limit on one transaction.
	maxOperations = 128
)

// ErrDeposed means that a term is over, and that the write in question had no effect.
var ErrDeposed = errors.New("this nimbus no longer leads")

// Candidate is a nimbus that stands for election.
type Candidate struct {
	Self *pb.CandidateRecord
	// TTL is how long its leadership outlasts it.
	TTL time.Duration
	// Members is told the addresses of the live nimbuses, the leader first, every so often and when they change.
	Members func(addresses []string)
	// Lead is called on each election, and must return once ctx ends. When it returns, the candidate resigns.
	Lead func(ctx context.Context, term *Term) error
}

// Campaign stands for election until ctx ends, and then resigns. After any failure it starts over with a new lease.
func (s *Store) Campaign(ctx context.Context, c Candidate) {
	pause := retries()
	for {
		began := time.Now()
		err := s.stand(ctx, c)
		if ctx.Err() != nil {
			return
		}
		s.log.Warn("standing for election again", "cause", err)
		if time.Since(began) > c.TTL {
			pause.Reset()
		}
		sleep(ctx, pause.NextBackOff())
	}
}

// stand is one candidacy, from the granting of its lease to the revoking.
func (s *Store) stand(ctx context.Context, c Candidate) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	entering, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	lease, err := s.client.Grant(entering, int64(math.Ceil(c.TTL.Seconds())))
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", s.name, err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
		defer cancel()
		_, _ = s.client.Revoke(ctx, lease.ID)
	}()
	session, err := concurrency.NewSession(s.client, concurrency.WithLease(lease.ID), concurrency.WithContext(ctx))
	if err != nil {
		return err
	}
	context.AfterFunc(session.Ctx(), func() { end(fmt.Errorf("its lease in %s ran out", s.name)) })

	key := fmt.Sprintf("%s%x", record.Candidates, lease.ID)
	created, err := s.enter(entering, key, lease.ID, c.Self)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", s.name, err)
	}

	elected, followed := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(followed)
		s.Follow(ctx, record.Candidates, func(candidates []record.Write) {
			c.Members(addresses(candidates))
			switch slices.IndexFunc(candidates, func(r record.Write) bool { return r.Key == key }) {
			case -1:
				end(errors.New("its election key was removed"))
			case 0:
				select {
				case elected <- struct{}{}:
				default:
				}
			}
		})
	}()
	select {
	case <-elected:
		end(c.Lead(ctx, &Term{s, clientv3.Compare(clientv3.CreateRevision(s.Key(key)), "=", created), end}))
	case <-ctx.Done():
	}
	<-followed
	return context.Cause(ctx)
}

// enter puts the candidate's key, and removes those it left behind when it crashed or lost etcd: they would hold up
// the election until their leases ran out. It returns the key's revision.
func (s *Store) enter(ctx context.Context, key string, lease clientv3.LeaseID, self *pb.CandidateRecord) (int64, error) {
	candidates, _, err := s.List(ctx, record.Candidates)
	if err != nil {
		return 0, err
	}
	ops := []clientv3.Op{clientv3.OpPut(s.Key(key), string(record.Encode(self)), clientv3.WithLease(lease))}
	for _, r := range candidates {
		if other := new(pb.CandidateRecord); s.alone || record.Decode(r.Key, r.Value, other) == nil && proto.Equal(other, self) {
			ops = append(ops, clientv3.OpDelete(s.Key(r.Key)))
		}
	}
	resp, err := s.client.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return 0, err
	}
	return resp.Header.GetRevision(), nil
}

func addresses(candidates []record.Write) []string {
	var list []string
	for _, r := range candidates {
		if c := new(pb.CandidateRecord); record.Decode(r.Key, r.Value, c) == nil {
			list = append(list, c.GetAddress())
		}
	}
	return list
}

// Term is one spell of leadership. etcd refuses its writes once its election key is gone.
type Term struct {
	store *Store
	fence clientv3.Cmp
	end   context.CancelCauseFunc
}

// Commit stores groups of writes in order, each group whole or not at all, and returns the revision after the last.
// With no groups it only confirms that the term still holds.
//
// Any failure ends the term, as a write that timed out may yet land: the next term begins by reading what is there.
func (t *Term) Commit(ctx context.Context, groups ...[]record.Write) (revision int64, err error) {
	for first := true; first || len(groups) > 0; first = false {
		var writes []record.Write
		writes, groups = nextTransaction(groups)
		resp, err := t.transact(ctx, t.store.operations(writes)...)
		if err != nil {
			if !first {
				err = fmt.Errorf("only a part was stored: %s", err.Error())
			}
			return 0, err
		}
		revision = resp.Header.GetRevision()
	}
	return revision, nil
}

// Swap replaces a record's value if it is still old, and reports whether it was. Nil stands for no record. As with
// Commit, a failure ends the term.
func (t *Term) Swap(ctx context.Context, key string, old, replacement []byte) (bool, error) {
	unchanged := clientv3.Compare(clientv3.Value(t.store.Key(key)), "=", string(old))
	if old == nil {
		unchanged = clientv3.Compare(clientv3.CreateRevision(t.store.Key(key)), "=", 0)
	}
	resp, err := t.transact(ctx, clientv3.OpTxn([]clientv3.Cmp{unchanged}, t.store.operations([]record.Write{{Key: key, Value: replacement}}), nil))
	return err == nil && resp.Responses[0].GetResponseTxn().GetSucceeded(), err
}

func (t *Term) transact(ctx context.Context, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := t.store.client.Txn(ctx).If(t.fence).Then(ops...).Commit()
	switch {
	case err != nil:
		err = fmt.Errorf("writing to %s: %w", t.store.name, err)
	case !resp.Succeeded:
		err = ErrDeposed
	default:
		return resp, nil
	}
	t.end(err)
	return nil, err
}

// nextTransaction takes as many groups as fit etcd's limits, which include writing no key twice.
func nextTransaction(groups [][]record.Write) (writes []record.Write, rest [][]record.Write) {
	for i, group := range groups {
		repeats := slices.ContainsFunc(group, func(a record.Write) bool {
			return slices.ContainsFunc(writes, func(b record.Write) bool { return a.Key == b.Key })
		})
		if i > 0 && (repeats || len(writes)+len(group) > maxOperations || record.Size(writes)+record.Size(group) > record.MaxGroupBytes) {
			return writes, groups[i:]
		}
		writes = append(writes, group...)
	}
	return writes, nil
}
