package pki

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

var (
	nimbus = Identity{Role: Nimbus, Name: "m"}
	node   = Identity{Role: Supervisor, Name: "a/../b?token=x #é%", Token: "0123"}
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func enroll(t *testing.T, a *Authority, id Identity) *Credentials {
	return must(Enroll(t.Context(), t.TempDir(), a.Signer(id, time.Hour)))
}

// connect shakes hands, and returns the context of a call on that connection.
func connect(t *testing.T, client, server *tls.Config) (context.Context, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	c := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	s := tls.Server(must(listener.Accept()), server)
	defer c.Close()
	defer s.Close()
	clientErr := make(chan error)
	go func() { clientErr <- c.Handshake() }()
	err := errors.Join(s.Handshake(), <-clientErr)
	return peer.NewContext(t.Context(), &peer.Peer{AuthInfo: credentials.TLSInfo{State: s.ConnectionState()}}), err
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestWhoIsLetIn(t *testing.T) {
	a, other := must(NewAuthority()), must(NewAuthority())
	server, client := enroll(t, a, nimbus).ServerTLS(), enroll(t, a, node)
	if id := must(Caller(must(connect(t, client.ClientTLS(IsNimbus), server)))); id != node {
		t.Errorf("the caller is %#v", id)
	}
	join := NewToken(a.Pin()).JoinTLS()
	wantError(t, errorOf(Caller(must(connect(t, join, server)))), "Unauthenticated")
	wantError(t, errorOf(connect(t, join, client.ServerTLS())), "not the peer that was expected")
	wantError(t, errorOf(connect(t, NewToken(other.Pin()).JoinTLS(), server)), "another cluster")

	stranger := enroll(t, other, nimbus)
	wantError(t, errorOf(connect(t, client.ClientTLS(IsNimbus), stranger.ServerTLS())), "another cluster")
	borrowed := stranger.current().cert
	borrowed.Certificate = [][]byte{borrowed.Certificate[0], a.cert.Raw}
	wantError(t, errorOf(connect(t, join, &tls.Config{Certificates: []tls.Certificate{borrowed}})), "another cluster")
	join.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &borrowed, nil }
	wantError(t, errorOf(connect(t, join, server)), "unknown authority")
}

func TestClocksAndExpiry(t *testing.T) {
	a := must(NewAuthority())
	server, client := enroll(t, a, nimbus).ServerTLS(), enroll(t, a, node)
	for offset, ok := range map[time.Duration]bool{-4 * time.Minute: true, -10 * time.Minute: false, 2 * time.Hour: false} {
		skewed := must(server.GetConfigForClient(nil))
		skewed.Time = func() time.Time { return time.Now().Add(offset) }
		if _, err := connect(t, client.ClientTLS(IsNimbus), skewed); (err == nil) != ok {
			t.Errorf("with the server's clock off by %v: %v", offset, err)
		}
	}
	call := must(connect(t, client.ClientTLS(IsNimbus), server))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(client.Expires()) + time.Second)
		wantError(t, errorOf(Caller(call)), "expired")
	})
}

func TestRenewalSurvivesAnOutageAndReachesOtherReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, dir, start := must(NewAuthority()), t.TempDir(), time.Now()
		keeper := must(Enroll(t.Context(), dir, a.Signer(node, time.Hour)))
		reader := must(Open(dir))
		go keeper.KeepFresh(t.Context(), func(ctx context.Context, key []byte) ([]byte, []byte, error) {
			if age := time.Since(start); age < 30*time.Minute {
				t.Errorf("renewing after %v", age)
			} else if age < 45*time.Minute {
				return nil, nil, errors.New("away")
			}
			return a.Signer(node, time.Hour)(ctx, key)
		}, slog.New(slog.DiscardHandler))
		time.Sleep(50 * time.Minute)
		if left := time.Until(reader.Expires()); left != 55*time.Minute {
			t.Errorf("the certificate has %v left", left)
		}
	})
}

func TestStoredCredentials(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	c := must(Enroll(t.Context(), dir, must(NewAuthority()).Signer(node, time.Hour)))
	if mode := must(os.Stat(c.path)).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
	text := must(os.ReadFile(c.path))
	for _, damaged := range [][]byte{nil, text[:len(text)/2], make([]byte, len(text))} {
		check(os.WriteFile(c.path, damaged, 0o600))
		wantError(t, errorOf(Open(dir)), "damaged")
		if c.Identity() != node {
			t.Error("the last good credentials were dropped")
		}
	}
}

func siteCA(key crypto.Signer, edit func(*x509.Certificate)) []byte {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "site"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	edit(template)
	return encodeCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
}

func TestSiteAuthority(t *testing.T) {
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	windows := func(text []byte) []byte {
		return append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	plain, root := func(*x509.Certificate) {}, must(NewAuthority()).CertPEM()
	sec1 := slices.Concat(encode("EC PARAMETERS", []byte{6, 0}), encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey))))
	for keyPEM, key := range map[string]crypto.Signer{
		string(encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))): rsaKey,
		string(must(wrapKey(rsaKey)).pem):                                      rsaKey,
		string(sec1):                                                           ecKey,
	} {
		a := must(ParseAuthority(windows(slices.Concat(root, siteCA(key, plain))), windows([]byte(keyPEM))))
		a = must(ParseAuthority(a.CertPEM(), a.KeyPEM()))
		must(connect(t, enroll(t, a, node).ClientTLS(IsNimbus), enroll(t, a, nimbus).ServerTLS()))
	}
	for want, pair := range map[string][2][]byte{
		"does not belong": {root, sec1},
		"no PEM block":    {sec1, root},
		"passphrase":      {root, encode("ENCRYPTED PRIVATE KEY", nil)},
		"CA:TRUE":         {siteCA(ecKey, func(c *x509.Certificate) { c.IsCA = false }), sec1},
		"expired":         {siteCA(ecKey, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }), sec1},
		"not permitted":   {siteCA(ecKey, func(c *x509.Certificate) { c.PermittedURIDomains = []string{"example.com"} }), sec1},
	} {
		wantError(t, errorOf(ParseAuthority(pair[0], pair[1])), want)
	}
}

func TestTokenText(t *testing.T) {
	token := NewToken(must(NewAuthority()).Pin())
	if got := must(ParseToken(" " + token.String() + "\r\n")); got != token {
		t.Errorf("read back %v", got)
	}
	_, err := ParseToken(token.String()[:80])
	wantError(t, err, "cut short")
	if shown := fmt.Sprint(err, slog.AnyValue(token).Resolve()); strings.Contains(shown, token.Secret) {
		t.Errorf("%s shows the secret", shown)
	}
}

func TestTrustedBy(t *testing.T) {
	root, other, key := must(NewAuthority()), must(NewAuthority()), must(newKey())
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "sub"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	sub := must(ParseAuthority(encodeCertificate(must(x509.CreateCertificate(rand.Reader, template, root.cert, key.public, root.key))), key.pem))
	if !sub.TrustedBy(sub.CertPEM()) || !sub.TrustedBy(slices.Concat(other.CertPEM(), root.CertPEM())) || sub.TrustedBy(other.CertPEM()) {
		t.Error("want it trusted by itself and by its root, and by no other")
	}
}
