package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"iter"
	"strings"
)

// privateKey is a key in the forms that the package needs.
type privateKey struct {
	crypto.Signer
	public crypto.PublicKey
	pem    []byte // PKCS #8
}

func newKey() (privateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return privateKey{}, err
	}
	return wrapKey(key)
}

func wrapKey(key crypto.PrivateKey) (privateKey, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return privateKey{}, errors.New("this kind of key cannot sign: use RSA or ECDSA")
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return privateKey{signer, signer.Public(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})}, err
}

func (k privateKey) belongsTo(cert *x509.Certificate) bool {
	public, ok := k.public.(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}

// parseKey returns the first private key in PEM text.
func parseKey(text []byte) (privateKey, error) {
	for block := range blocks(text) {
		var key crypto.PrivateKey
		var err error
		switch {
		case block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			err = errors.New("it is encrypted: write it out without a passphrase, with `openssl pkey`")
		case block.Type == "PRIVATE KEY":
			key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case block.Type == "RSA PRIVATE KEY":
			key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			key, err = x509.ParseECPrivateKey(block.Bytes)
		default:
			continue
		}
		if err != nil {
			return privateKey{}, err
		}
		return wrapKey(key)
	}
	return privateKey{}, errors.New("found no PEM block that holds a PRIVATE KEY: convert it to PEM text with `openssl pkey`")
}

// parseCertificates returns the certificates in PEM text, of which there is at least one.
func parseCertificates(text []byte) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block := range blocks(text) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	if certs == nil {
		return nil, errors.New("found no PEM block that holds a CERTIFICATE: convert it to PEM text with `openssl x509`")
	}
	return certs, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func blocks(text []byte) iter.Seq[*pem.Block] {
	return func(yield func(*pem.Block) bool) {
		block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF")))
		for block != nil && yield(block) {
			block, rest = pem.Decode(rest)
		}
	}
}
