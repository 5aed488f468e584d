package nimbus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/record"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// establishAuthority founds the cluster with a CA and a first join token, unless it has been founded, and in either
// case takes up its CA. A site's own CA is recorded without its key.
func (n *Nimbus) establishAuthority(ctx context.Context) error {
	site := n.cfg.CACert != ""
	offered, err := n.offerAuthority()
	if err != nil {
		return err
	}
	if err := n.checkEtcdTrust(offered); err != nil {
		return err
	}
	offer := &pb.AuthorityRecord{Certificate: offered.CertPEM()}
	if !site {
		offer.Key = offered.KeyPEM()
	}
	token := pki.NewToken(offered.Pin())
	first, err := cluster.NewToken(token.ID, token.Secret, "nimbus", &pb.CreateTokenRequest{Kind: pb.TokenKind_TOKEN_KIND_JOIN}, time.Now())
	if err != nil {
		return err
	}
	offer.FirstToken = token.ID
	stored := new(pb.AuthorityRecord)
	if err := n.store.Create(ctx, []record.Write{record.Put(record.Authority, offer), record.Put(record.Tokens+token.ID, first)}, stored); err != nil {
		return err
	}
	if stored.GetFirstToken() == token.ID {
		n.joinToken = token.String()
	}

	if !site {
		if len(stored.GetKey()) == 0 {
			return errors.New("this cluster uses its site's own CA: set storm.tls.ca.cert and storm.tls.ca.key")
		}
		if n.authority, err = pki.ParseAuthority(stored.GetCertificate(), stored.GetKey()); err != nil {
			return err
		}
		return n.checkEtcdTrust(n.authority)
	}
	n.authority = offered
	// A certificate that was merely reissued belongs to the same key.
	if _, err := pki.ParseAuthority(stored.GetCertificate(), offered.KeyPEM()); err == nil {
		return nil
	}
	if len(n.cfg.Etcd.Endpoints) > 0 {
		return fmt.Errorf("%s is not the CA that this cluster uses: correct storm.tls.ca.cert or, to change the CA, stop every nimbus and delete the key %s in etcd",
			n.cfg.CACert, n.store.Key(record.Authority))
	}
	n.log.Warn("storm.tls.ca.cert is not the CA that this cluster was founded with; whoever joined under that one must join again")
	return nil
}

// checkEtcdTrust refuses a CA whose certificates an external etcd would let in.
func (n *Nimbus) checkEtcdTrust(authority *pki.Authority) error {
	if n.store.Alone() {
		return nil
	}
	roots, err := os.ReadFile(n.cfg.Etcd.CA)
	if err != nil {
		return fmt.Errorf("storm.etcd.tls.ca: %w", err)
	}
	if authority.TrustedBy(roots) {
		return fmt.Errorf("storm.etcd.tls.ca, %s, vouches for the cluster's CA too, so every worker could read and write etcd: give etcd a CA of its own", n.cfg.Etcd.CA)
	}
	return nil
}

func (n *Nimbus) offerAuthority() (*pki.Authority, error) {
	if n.cfg.CACert == "" {
		return pki.NewAuthority()
	}
	cert, err := os.ReadFile(n.cfg.CACert)
	if err != nil {
		return nil, fmt.Errorf("storm.tls.ca.cert: %w", err)
	}
	key, err := os.ReadFile(n.cfg.CAKey)
	if err != nil {
		return nil, fmt.Errorf("storm.tls.ca.key: %w", err)
	}
	authority, err := pki.ParseAuthority(cert, key)
	if err != nil {
		return nil, fmt.Errorf("the CA in %s and %s: %w", n.cfg.CACert, n.cfg.CAKey, err)
	}
	return authority, nil
}
