// Package chunkdir keeps one nimbus's copies of the chunks of topologies' state, each in a synced file.
package chunkdir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/internal/atomicfile"
	"github.com/stormcell-io/stormcell/internal/clusterstore"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// format names the folder of this layout: TOPOLOGY-DIGEST/ID.CHECKSUM, holding the chunk as it is.
const format = "v1"

// ErrCorrupt means that data does not have the size and checksum of its chunk.
var ErrCorrupt = errors.New("the data does not match its size and checksum")

var idSyntax = regexp.MustCompile(`^[a-z0-9-]{1,100}$`)

// CheckID refuses what is not a chunk's id. Every id must pass it before it is given to a [Dir].
func CheckID(id string) error {
	if !idSyntax.MatchString(id) {
		return fmt.Errorf("%.40q is not a chunk's id: use at most 100 lower-case letters, digits and hyphens", id)
	}
	return nil
}

// Dir is a folder of chunks. It is safe for concurrent use.
type Dir struct{ root string }

// Open makes the folder if need be.
func Open(path string) (Dir, error) {
	d := Dir{filepath.Join(path, format)}
	return d, atomicfile.MkdirAll(d.root, 0o700)
}

// folder is named by a digest, since a file system may take two names for one.
func (d Dir) folder(topology string) string {
	sum := sha256.Sum256([]byte(topology))
	return filepath.Join(d.root, hex.EncodeToString(sum[:16]))
}

// fileName has the checksum in it, so that a stale copy never passes for a later chunk of the same id.
func fileName(c *pb.ChunkCopy) string { return fmt.Sprintf("%s.%08x", c.GetId(), c.GetChecksum()) }

func (d Dir) path(c *pb.ChunkCopy) string {
	return filepath.Join(d.folder(c.GetTopology()), fileName(c))
}

// Put stores a chunk from the pieces that next returns until io.EOF, and returns once it is on disk.
func (d Dir) Put(c *pb.ChunkCopy, next func() ([]byte, error)) error {
	if err := atomicfile.MkdirAll(d.folder(c.GetTopology()), 0o700); err != nil {
		return err
	}
	return atomicfile.Fill(d.path(c), 0o600, func(w io.Writer) error {
		var size uint64
		var sum uint32
		for size <= c.GetSize() {
			piece, err := next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			size, sum = size+uint64(len(piece)), clusterstore.Checksum(sum, piece)
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		if size != c.GetSize() || sum != c.GetChecksum() {
			return ErrCorrupt
		}
		return nil
	})
}

// Get reads a chunk. The error may be fs.ErrNotExist or [ErrCorrupt].
func (d Dir) Get(c *pb.ChunkCopy) ([]byte, error) {
	data, err := os.ReadFile(d.path(c))
	if err == nil && (uint64(len(data)) != c.GetSize() || clusterstore.Checksum(0, data) != c.GetChecksum()) {
		return nil, fmt.Errorf("%s: %w", d.path(c), ErrCorrupt)
	}
	return data, err
}

// Lacks returns those of a topology's chunks that are not here.
func (d Dir) Lacks(topology string, chunks []*pb.ChunkCopy) (lacking []*pb.ChunkCopy, err error) {
	entries, err := d.list(topology)
	here := make(map[string]bool, len(entries))
	for _, e := range entries {
		here[e.Name()] = true
	}
	for _, c := range chunks {
		if !here[fileName(c)] {
			lacking = append(lacking, c)
		}
	}
	return lacking, err
}

// Remove deletes a topology's chunks of those ids.
func (d Dir) Remove(topology string, ids []string) error {
	doomed := make(map[string]bool, len(ids))
	for _, id := range ids {
		doomed[id] = true
	}
	return d.removeWhere(topology, func(e fs.DirEntry) bool {
		id, _, _ := strings.Cut(e.Name(), ".")
		return doomed[id]
	})
}

// Sweep deletes what was written for a topology before a time, except for the chunks to keep.
func (d Dir) Sweep(topology string, keep []*pb.ChunkCopy, before time.Time) error {
	kept := make(map[string]bool, len(keep))
	for _, c := range keep {
		kept[fileName(c)] = true
	}
	return d.removeWhere(topology, func(e fs.DirEntry) bool {
		if kept[e.Name()] {
			return false
		}
		info, err := e.Info()
		return err == nil && info.ModTime().Before(before)
	})
}

func (d Dir) removeWhere(topology string, doomed func(fs.DirEntry) bool) error {
	entries, err := d.list(topology)
	for _, e := range entries {
		if doomed(e) {
			err = errors.Join(err, unlessAbsent(os.Remove(filepath.Join(d.folder(topology), e.Name()))))
		}
	}
	return err
}

func (d Dir) list(topology string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(d.folder(topology))
	return entries, unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
