package pki

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stormcell-io/stormcell/internal/atomicfile"
)

// The key, its certificate and the authority's share one file, so that one rename replaces all three.
const (
	fileName   = "credentials.pem"
	fileHeader = "Stormcell credentials, format 1"
)

// Credentials are a process's key and certificate, and the authority it trusts. They follow their folder: what
// another process renews there is used from the next handshake on.
type Credentials struct {
	path string
	last atomic.Pointer[bundle]
}

// bundle is one version of the file.
type bundle struct {
	text      []byte
	id        Identity
	cert      tls.Certificate
	authority *x509.Certificate
}

// Enroll makes a new key, has it certified and stores both in dir, replacing what is there.
func Enroll(ctx context.Context, dir string, sign Signer) (*Credentials, error) {
	// First, so that a folder that cannot be made does not use up a signature.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the folder for credentials: %w", err)
	}
	c := &Credentials{path: filepath.Join(dir, fileName)}
	if err := c.renew(ctx, sign); err != nil {
		return nil, err
	}
	return c, nil
}

// Open reads the credentials in dir. The error is [io/fs.ErrNotExist] if there are none.
func Open(dir string) (*Credentials, error) {
	c := &Credentials{path: filepath.Join(dir, fileName)}
	text, err := os.ReadFile(c.path)
	if err != nil {
		return nil, err
	}
	b, err := parseBundle(text)
	if err != nil {
		return nil, fmt.Errorf("the credentials in %s are damaged (%w): join again with a new token", c.path, err)
	}
	c.last.Store(b)
	return c, nil
}

func issue(ctx context.Context, sign Signer) (*bundle, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.public)
	if err != nil {
		return nil, err
	}
	cert, authority, err := sign(ctx, public)
	if err != nil {
		return nil, err
	}
	b, err := parseBundle(slices.Concat([]byte(fileHeader+"\n"), key.pem, cert, authority))
	if err != nil {
		return nil, fmt.Errorf("the new certificate is unusable: %w", err)
	}
	for _, usage := range b.cert.Leaf.ExtKeyUsage {
		if _, err := verify(b.cert.Leaf, b.authority, usage); err != nil {
			return nil, fmt.Errorf("the new certificate is not valid on this machine: %w", err)
		}
	}
	return b, nil
}

func parseBundle(text []byte) (*bundle, error) {
	if header, _, _ := bytes.Cut(text, []byte("\n")); !bytes.HasSuffix(bytes.TrimSpace(header), []byte(fileHeader)) {
		return nil, fmt.Errorf("the first line is not %q", fileHeader)
	}
	key, err := parseKey(text)
	if err != nil {
		return nil, err
	}
	certs, err := parseCertificates(text)
	if err != nil {
		return nil, err
	}
	if len(certs) != 2 || !key.belongsTo(certs[0]) {
		return nil, errors.New("want the key's certificate and then the authority's")
	}
	id, err := identityOf(certs[0])
	if err != nil {
		return nil, err
	}
	// The chain includes the authority, which is how the holder of a token learns it.
	cert := tls.Certificate{Certificate: [][]byte{certs[0].Raw, certs[1].Raw}, PrivateKey: key.Signer, Leaf: certs[0]}
	return &bundle{text: text, id: id, cert: cert, authority: certs[1]}, nil
}

// current returns the file's contents or, if it is gone or damaged, the last good ones.
func (c *Credentials) current() *bundle {
	last := c.last.Load()
	text, err := os.ReadFile(c.path)
	if err != nil || bytes.Equal(text, last.text) {
		return last
	}
	b, err := parseBundle(text)
	if err != nil {
		return last
	}
	c.last.Store(b)
	return b
}

// Identity returns who the credentials say their holder is.
func (c *Credentials) Identity() Identity { return c.current().id }

// Expires returns the end of the certificate's life.
func (c *Credentials) Expires() time.Time { return c.current().cert.Leaf.NotAfter }

// AuthorityPEM returns the certificate of the authority that the credentials trust.
func (c *Credentials) AuthorityPEM() []byte { return encodeCertificate(c.current().authority.Raw) }

// Pin returns the digest of that authority's public key.
func (c *Credentials) Pin() string { return pinOf(c.current().authority) }

// life returns the certificate's lifetime, and the time at which half of it has gone.
func (c *Credentials) life() (lifetime time.Duration, half time.Time) {
	leaf := c.current().cert.Leaf
	lifetime = leaf.NotAfter.Sub(leaf.NotBefore) - clockSkew
	return lifetime, leaf.NotAfter.Add(-lifetime / 2)
}

func (c *Credentials) renew(ctx context.Context, sign Signer) error {
	b, err := issue(ctx, sign)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(c.path, b.text, 0o600); err != nil {
		return fmt.Errorf("storing credentials: %w", err)
	}
	c.last.Store(b)
	return nil
}

// RenewIfDue replaces the key and the certificate once that is past half its life.
func (c *Credentials) RenewIfDue(ctx context.Context, sign Signer) error {
	if _, half := c.life(); time.Now().Before(half) {
		return nil
	}
	return c.renew(ctx, sign)
}

// KeepFresh renews the credentials whenever they are due, until ctx ends.
func (c *Credentials) KeepFresh(ctx context.Context, sign Signer, log *slog.Logger) {
	for {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := c.RenewIfDue(attempt, sign)
		cancel()
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot renew a certificate; will try again", "holder", c.Identity().String(), "expires", c.Expires(), "error", err)
		}
		// Looking often, rather than sleeping until the date, survives a clock that is set or a machine that sleeps.
		lifetime, _ := c.life()
		select {
		case <-time.After(min(max(lifetime/20, 100*time.Millisecond), time.Minute)):
		case <-ctx.Done():
			return
		}
	}
}
