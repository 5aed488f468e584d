// Package blob keeps files by the digest of their contents. It is nimbus's store of programs and a supervisor's cache.
package blob

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/stormcell-io/stormcell/internal/atomicfile"
)

// format names the subfolder that holds this version of the layout.
const format = "v1"

// Store is a folder of blobs. It is safe for concurrent use by one process.
type Store struct{ dir string }

// Info describes a stored blob.
type Info struct {
	Digest string
	Size   int64
	// Time is when it was last put or touched.
	Time time.Time
}

// Open returns the store in dir, which it makes if need be. It clears away writes that a crash cut short.
func Open(dir string) (*Store, error) {
	s := &Store{dir: filepath.Join(dir, format)}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the folder for blobs: %w", err)
	}
	partial, err := fs.Glob(os.DirFS(s.dir), atomicfile.TempPattern)
	if err != nil {
		return nil, err
	}
	for _, name := range partial {
		if err := os.Remove(filepath.Join(s.dir, name)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Path returns where a blob lies or would lie, or "" if digest is none. The file is read-only and executable, so that
// a hard link to it can be run.
func (s *Store) Path(digest string) string {
	if CheckDigest(digest) != nil {
		return ""
	}
	return filepath.Join(s.dir, digest)
}

// Put stores the contents of r, and returns once they are on disk. It stores nothing if they do not have that digest
// ([ErrCorrupt]) or are too large ([ErrTooLarge]).
func (s *Store) Put(digest string, r io.Reader) error {
	if err := CheckDigest(digest); err != nil {
		return err
	}
	return atomicfile.Fill(s.Path(digest), 0o500, func(w io.Writer) error { return match(digest, io.TeeReader(r, w)) })
}

// Open opens a blob for reading. The error is [fs.ErrNotExist] if there is none.
func (s *Store) Open(digest string) (*os.File, error) {
	if err := CheckDigest(digest); err != nil {
		return nil, err
	}
	return os.Open(s.Path(digest))
}

// Has reports whether a blob is present, without reading it.
func (s *Store) Has(digest string) bool {
	_, err := os.Stat(s.Path(digest))
	return err == nil
}

// Verify reads a blob through. The error is [ErrCorrupt] if it is damaged and [fs.ErrNotExist] if there is none.
func (s *Store) Verify(digest string) error {
	f, err := s.Open(digest)
	if err != nil {
		return err
	}
	defer f.Close()
	return match(digest, f)
}

// List returns every blob, in order of digest.
func (s *Store) List() ([]Info, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, err
	}
	var blobs []Info
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && CheckDigest(entry.Name()) == nil {
			blobs = append(blobs, Info{Digest: entry.Name(), Size: info.Size(), Time: info.ModTime()})
		}
	}
	return blobs, nil
}

// Remove deletes a blob, if it is there.
func (s *Store) Remove(digest string) error {
	if err := CheckDigest(digest); err != nil {
		return err
	}
	if err := os.Remove(s.Path(digest)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Touch sets a blob's time to now, to show a collector that it is in use.
func (s *Store) Touch(digest string) error {
	if err := CheckDigest(digest); err != nil {
		return err
	}
	return os.Chtimes(s.Path(digest), time.Time{}, time.Now())
}
