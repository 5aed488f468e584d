// Package pki gives every process in a cluster an identity: a certificate from the cluster's authority that says
// what the process is and what it is called. Peers are verified by that, never by host name.
package pki

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Role is what a process is, and so what it may call.
type Role string

// The roles.
const (
	Nimbus     Role = "nimbus"
	Supervisor Role = "supervisor"
	Worker     Role = "worker"
	Operator   Role = "operator"
)

// Identity is what a certificate says about its holder.
type Identity struct {
	Role Role
	// Name is a node's id, an operator's name or, for a worker, its topology's id.
	Name string
	// Token is the id of the token that the holder joined with, if any. Revoking that token shuts the holder out.
	Token string
}

// String names the holder for a message, as in `supervisor "n1"`.
func (id Identity) String() string { return fmt.Sprintf("%s %q", id.Role, id.Name) }

// IsNimbus is the test that a client of nimbus gives to [Credentials.ClientTLS].
func IsNimbus(id Identity) bool { return id.Role == Nimbus }

const (
	uriScheme    = "stormcell"
	maxNameBytes = 255
)

// CheckName refuses a name that cannot go into a certificate or be shown in a table.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty: give one")
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name %.20q... is longer than %d bytes: shorten it", name, maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("the name %q has characters that cannot be printed: choose another", name)
	}
	return nil
}

func (id Identity) check() error {
	switch id.Role {
	case Nimbus, Supervisor, Worker, Operator:
		return CheckName(id.Name)
	}
	return fmt.Errorf("there is no role %q", id.Role)
}

// uri spells the identity as stormcell://ROLE/NAME?token=ID.
func (id Identity) uri() *url.URL {
	u := &url.URL{Scheme: uriScheme, Host: string(id.Role), Path: "/" + id.Name}
	if id.Token != "" {
		u.RawQuery = url.Values{"token": {id.Token}}.Encode()
	}
	return u
}

func identityOf(cert *x509.Certificate) (Identity, error) {
	for _, u := range cert.URIs {
		if u.Scheme == uriScheme {
			id := Identity{Role: Role(u.Host), Name: strings.TrimPrefix(u.Path, "/"), Token: u.Query().Get("token")}
			return id, id.check()
		}
	}
	return Identity{}, fmt.Errorf("the certificate of %q names no role in a Stormcell cluster", cert.Subject)
}

// Caller returns who made a gRPC call. The error is UNAUTHENTICATED if the caller showed no certificate, or if that
// has expired since the connection was made.
func Caller(ctx context.Context) (Identity, error) {
	var info credentials.TLSInfo
	if p, ok := peer.FromContext(ctx); ok {
		info, _ = p.AuthInfo.(credentials.TLSInfo)
	}
	if len(info.State.VerifiedChains) == 0 {
		return Identity{}, status.Error(codes.Unauthenticated, "this call needs a certificate: get one with `stormctl login` or `supervisor --join`")
	}
	cert := info.State.VerifiedChains[0][0]
	id, err := identityOf(cert)
	if err != nil {
		return Identity{}, status.Error(codes.Unauthenticated, err.Error())
	}
	if time.Now().After(cert.NotAfter) {
		return Identity{}, status.Errorf(codes.Unauthenticated, "the certificate of %s expired at %s: join again with a new token",
			id, cert.NotAfter.Format(time.RFC3339))
	}
	return id, nil
}
