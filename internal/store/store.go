// Package store keeps nimbus's records in etcd, embedded or external, and elects the nimbus that may change them.
//
// Any nimbus may read. Apart from [Store.Create], which never overwrites, only the holder of a [Term] can write.
package store

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/record"
)

const (
	// requestTimeout bounds each call to etcd.
	requestTimeout = 5 * time.Second
	// recheck is the longest that a watch is trusted: one whose traffic is dropped looks just like a quiet one.
	recheck = 2 * time.Second
)

// Options says where etcd is.
type Options struct {
	// Endpoints are an external etcd's. With none, etcd runs in this process and keeps its data in Dir.
	Endpoints []string
	Dir       string
	// Root is the cluster's prefix in etcd.
	Root string
	// CA, Cert and Key name PEM files for an external etcd.
	CA, Cert, Key string
}

// Store is a connection to etcd.
type Store struct {
	client *clientv3.Client
	root   string
	name   string // for messages
	log    *slog.Logger
	stop   func()
	// alone is set with an embedded etcd, which no other nimbus can reach.
	alone bool
}

// Open starts the embedded etcd, or prepares to use an external one, which need not be up yet.
func Open(ctx context.Context, o Options, log *slog.Logger) (s *Store, err error) {
	s = &Store{root: strings.TrimSuffix(o.Root, "/") + "/", log: log, stop: func() {}}
	if len(o.Endpoints) == 0 {
		s.name, s.alone = "the embedded etcd in "+o.Dir, true
		s.client, s.stop, err = startEmbedded(ctx, o.Dir, log)
	} else {
		s.name = "etcd at " + strings.Join(o.Endpoints, ", ")
		if s.client, err = dial(o); err == nil {
			s.stop = s.keepCompacted(compactInterval)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close disconnects, and stops the embedded etcd.
func (s *Store) Close() {
	_ = s.client.Close() // it reports only that its own context has ended
	s.stop()
}

// Alone reports whether etcd is embedded, so that there can be no other nimbus.
func (s *Store) Alone() bool { return s.alone }

// Key is a record's full key in etcd.
func (s *Store) Key(key string) string { return s.root + key }

// Create stores the records if there is none under the first one's key, and reads whichever is there into first.
// It waits for etcd, and logs that it does, until ctx ends.
func (s *Store) Create(ctx context.Context, records []record.Write, first proto.Message) error {
	key := s.Key(records[0].Key)
	resp, err := await(ctx, s, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		absent := clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
		return s.client.Txn(ctx).If(absent).Then(s.operations(records)...).Else(clientv3.OpGet(key)).Commit()
	})
	if err != nil {
		return err
	}
	value := records[0].Value
	if !resp.Succeeded {
		value = resp.Responses[0].GetResponseRange().GetKvs()[0].GetValue()
	}
	return record.Decode(key, value, first)
}

// List reads the records under a prefix, oldest first, and the revision at which they were so.
func (s *Store) List(ctx context.Context, prefix string) ([]record.Write, int64, error) {
	resp, err := s.read(ctx, prefix, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	if err != nil {
		return nil, 0, err
	}
	records := make([]record.Write, len(resp.Kvs))
	for i, kv := range resp.Kvs {
		records[i] = record.Write{Key: strings.TrimPrefix(string(kv.GetKey()), s.root), Value: kv.GetValue()}
	}
	return records, resp.Header.GetRevision(), nil
}

// Get reads one record's value, which is nil if there is none.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	resp, err := s.read(ctx, key)
	if err != nil || len(resp.Kvs) == 0 {
		return nil, err
	}
	return resp.Kvs[0].GetValue(), nil
}

// Names lists what follows a prefix in the keys under it, sorted.
func (s *Store) Names(ctx context.Context, prefix string) ([]string, error) {
	resp, err := s.read(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	names := make([]string, len(resp.Kvs))
	for i, kv := range resp.Kvs {
		names[i] = string(kv.GetKey()[len(s.Key(prefix)):])
	}
	return names, nil
}

func (s *Store) read(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := s.client.Get(ctx, s.Key(key), opts...)
	if err != nil {
		return nil, fmt.Errorf("reading from %s: %w", s.name, err)
	}
	return resp, nil
}

// Await is List, but waits for etcd as Create does.
func (s *Store) Await(ctx context.Context, prefix string) ([]record.Write, error) {
	return await(ctx, s, func(ctx context.Context) ([]record.Write, error) {
		records, _, err := s.List(ctx, prefix)
		return records, err
	})
}

// Follow calls see with all the records under a prefix: at once, after each change and every few seconds besides,
// until ctx ends. The watch only says when to list again, so a lost event or a compaction cannot mislead it.
func (s *Store) Follow(ctx context.Context, prefix string, see func([]record.Write)) {
	for ctx.Err() == nil {
		records, revision, err := s.List(ctx, prefix)
		if err != nil {
			sleep(ctx, retryInterval)
			continue
		}
		see(records)
		watchCtx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), recheck)
		if event := <-s.client.Watch(watchCtx, s.Key(prefix), clientv3.WithPrefix(), clientv3.WithRev(revision+1)); event.Err() != nil {
			sleep(ctx, retryInterval)
		}
		cancel()
	}
}

func (s *Store) operations(writes []record.Write) []clientv3.Op {
	ops := make([]clientv3.Op, len(writes))
	for i, w := range writes {
		if w.Value == nil {
			ops[i] = clientv3.OpDelete(s.Key(w.Key))
		} else {
			ops[i] = clientv3.OpPut(s.Key(w.Key), string(w.Value))
		}
	}
	return ops
}

func await[T any](ctx context.Context, s *Store, try func(context.Context) (T, error)) (T, error) {
	timeout := time.Second // short at first, so that it soon says what it waits for
	result, err := backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		timeout = requestTimeout
		return try(ctx)
	}, backoff.WithBackOff(retries()), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) {
		s.log.Warn("waiting for "+s.name, "cause", err)
	}))
	if err != nil {
		err = fmt.Errorf("waiting for %s: %w", s.name, err)
	}
	return result, err
}

const retryInterval = 100 * time.Millisecond

func retries() backoff.BackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = retryInterval, time.Second
	return b
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
