package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxBytes is the size of the largest blob.
const MaxBytes = 1 << 30

var (
	// ErrTooLarge is the error for contents of more than MaxBytes.
	ErrTooLarge = errors.New("it is larger than the limit of 1 GiB")
	// ErrCorrupt is the error for contents that do not have the digest they are filed under.
	ErrCorrupt = errors.New("its contents do not match its digest")
)

// Digest reads r to its end, and returns its SHA-256 in lower-case hex and its size. It stops at MaxBytes.
func Digest(r io.Reader) (digest string, size int64, err error) {
	hash := sha256.New()
	size, err = io.CopyBuffer(hash, io.LimitReader(r, MaxBytes+1), make([]byte, ChunkBytes))
	if err != nil {
		return "", 0, err
	}
	if size > MaxBytes {
		return "", 0, ErrTooLarge
	}
	return hex.EncodeToString(hash.Sum(nil)), size, nil
}

// CheckDigest refuses what [Digest] could not have returned. What passes is safe as a file's name.
func CheckDigest(digest string) error {
	if len(digest) != 2*sha256.Size || strings.Trim(digest, "0123456789abcdef") != "" {
		return fmt.Errorf("%.80q is not a digest: want a SHA-256 as 64 lower-case hex digits", digest)
	}
	return nil
}

func match(digest string, r io.Reader) error {
	got, _, err := Digest(r)
	if err == nil && got != digest {
		err = ErrCorrupt
	}
	if err != nil {
		return fmt.Errorf("blob %.12s: %w", digest, err)
	}
	return nil
}
