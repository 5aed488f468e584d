package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"log/slog"
	"regexp"
	"strings"
)

// Token lets its holder trade a key for a certificate. It proves each side to the other.
type Token struct {
	// ID names the token in listings and certificates. It is no secret.
	ID string
	// Secret proves the holder to nimbus.
	Secret string
	// Pin proves nimbus to the holder; see [Authority.Pin].
	Pin string
}

// ErrForeignToken ends a handshake with a server whose authority is not the one that the token pins.
var ErrForeignToken = errors.New("the token is for another cluster: check nimbus.seeds, or make a token for this one with `stormctl token create`")

const tokenPrefix = "stormcell1"

var tokenSyntax = regexp.MustCompile(`^` + tokenPrefix + `\.([0-9a-f]{12})\.([0-9a-f]{32})\.([0-9a-f]{64})$`)

// NewToken makes a random token for the authority with that pin.
func NewToken(pin string) Token { return Token{ID: randomHex(6), Secret: randomHex(16), Pin: pin} }

// ParseToken reads what [Token.String] wrote. Its error does not repeat the text, which may hold a secret.
func ParseToken(text string) (Token, error) {
	parts := tokenSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return Token{}, errors.New("the token is cut short or mistyped (want " + tokenPrefix + ".ID.SECRET.PIN): copy all of it, or make another with `stormctl token create`")
	}
	return Token{ID: parts[1], Secret: parts[2], Pin: parts[3]}, nil
}

// String returns the whole token, secret included.
func (t Token) String() string {
	return strings.Join([]string{tokenPrefix, t.ID, t.Secret, t.Pin}, ".")
}

// LogValue keeps the secret out of logs.
func (t Token) LogValue() slog.Value { return slog.StringValue(t.ID) }

// JoinTLS returns the settings of a client with no certificate that talks only to a nimbus under the pinned authority.
func (t Token) JoinTLS() *tls.Config {
	return clientTLS(IsNimbus, func(chain []*x509.Certificate) (*x509.Certificate, error) {
		for _, cert := range chain[1:] {
			if pinOf(cert) == t.Pin {
				return cert, nil
			}
		}
		return nil, ErrForeignToken
	})
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
