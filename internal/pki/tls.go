package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// ServerTLS returns a server's settings. A client may come without a certificate, since it has none before it joins,
// so every call must be checked with [Caller]. A certificate that is shown must be the cluster's.
func (c *Credentials) ServerTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			b := c.current()
			return &tls.Config{
				MinVersion:             tls.VersionTLS13,
				Certificates:           []tls.Certificate{b.cert},
				ClientAuth:             tls.VerifyClientCertIfGiven,
				ClientCAs:              poolOf(b.authority),
				SessionTicketsDisabled: true,
			}, nil
		},
	}
}

// ClientTLS returns the settings of a client that talks only to members of the cluster of whom accept approves.
func (c *Credentials) ClientTLS(accept func(Identity) bool) *tls.Config {
	config := clientTLS(accept, func([]*x509.Certificate) (*x509.Certificate, error) { return c.current().authority, nil })
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.current().cert, nil }
	return config
}

// clientTLS verifies a server against the authority that trust picks, given the server's chain.
func clientTLS(accept func(Identity) bool, trust func(chain []*x509.Certificate) (*x509.Certificate, error)) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// This turns off the check by host name and system roots; VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			authority, err := trust(state.PeerCertificates)
			if err != nil {
				return err
			}
			id, err := verify(state.PeerCertificates[0], authority, x509.ExtKeyUsageServerAuth)
			if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
				return errors.New("it belongs to another cluster than these credentials: check the address, or join that cluster with a token")
			}
			if err != nil {
				return err
			}
			if !accept(id) {
				return fmt.Errorf("it is %s, not the peer that was expected there: check the address", id)
			}
			return nil
		},
	}
}
