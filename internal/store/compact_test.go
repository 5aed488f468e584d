package store

import (
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/stormcell-io/stormcell/internal/store/etcdtest"
)

func TestExternalEtcdLosesItsHistory(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t, 1)
	s := open(t, reaching(etcd, etcd.Endpoints()...))
	defer s.keepCompacted(10 * time.Millisecond)()
	first, err := s.client.Put(t.Context(), s.Key("k"), "old")
	must(t, err)
	_, err = s.client.Put(t.Context(), s.Key("k"), "new")
	must(t, err)

	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		_, err := s.read(t.Context(), "k", clientv3.WithRev(first.Header.GetRevision()))
		if errors.Is(err, rpctypes.ErrCompacted) {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the old revision is still kept (error %v)", err)
		}
	}
	if value, err := s.Get(t.Context(), "k"); string(value) != "new" {
		t.Errorf("the record is %q (error %v); want new", value, err)
	}
}
