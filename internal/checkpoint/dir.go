package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/stormcell-io/stormcell/internal/atomicfile"
	"github.com/stormcell-io/stormcell/storm/store"
)

// abandonedAfter is the age at which a half-written file is taken for the remains of a crash.
const abandonedAfter = 10 * time.Minute

var (
	validID   = regexp.MustCompile(`^[a-z0-9-]{1,100}$`)
	unsafeRun = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// Dir returns a store in a folder of the topology's own under path, and creates both if need be. Many processes may
// use it at once.
func Dir(path, topology string) (store.Store, error) {
	// The name is for people. The hash keeps topologies apart, also where file names ignore case.
	hash := sha256.Sum256([]byte(topology))
	folder := filepath.Join(path, fmt.Sprintf("%.40s-%x", unsafeRun.ReplaceAllString(topology, "_"), hash[:12]))
	d := dir{folder: folder, chunks: filepath.Join(folder, "chunks"), root: filepath.Join(folder, "root")}
	if err := atomicfile.MkdirAll(d.chunks, 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep state in %s: %w: choose a folder that you can write to", path, err)
	}
	return d, nil
}

type dir struct{ folder, chunks, root string }

func (d dir) chunkPath(ctx context.Context, id string) (string, error) {
	if !validID.MatchString(id) {
		return "", fmt.Errorf("%w: %.100q is not a chunk's id", ErrRefused, id)
	}
	return filepath.Join(d.chunks, id), ctx.Err()
}

func (d dir) PutChunk(ctx context.Context, id string, data []byte) error {
	path, err := d.chunkPath(ctx, id)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

func (d dir) GetChunk(ctx context.Context, id string) ([]byte, error) {
	path, err := d.chunkPath(ctx, id)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.ErrNoChunk
	}
	return data, err
}

func (d dir) ListChunks(ctx context.Context) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(d.chunks)
	var ids []string
	for _, entry := range entries {
		if validID.MatchString(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

func (d dir) DeleteChunks(ctx context.Context, ids []string) error {
	for _, id := range ids {
		path, err := d.chunkPath(ctx, id)
		if err != nil {
			return err
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	sweep(d.folder)
	sweep(d.chunks)
	return atomicfile.SyncDir(d.chunks)
}

// sweep removes what crashes have left half-written. What it misses, the next sweep gets.
func sweep(folder string) {
	names, _ := fs.Glob(os.DirFS(folder), atomicfile.TempPattern)
	for _, name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(path)
		}
	}
}

func (d dir) Root(ctx context.Context) ([]byte, error) {
	root, err := d.readRoot(ctx)
	if err != nil {
		return nil, err
	}
	// Its writer may not have synced it yet, and nobody may act on a root that a power cut could take back.
	return root, atomicfile.SyncDir(d.folder)
}

func (d dir) readRoot(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	root, err := os.ReadFile(d.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return root, err
}

func (d dir) SwapRoot(ctx context.Context, old, replacement []byte) error {
	unlock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	root, err := d.readRoot(ctx)
	if err != nil {
		return err
	}
	if !bytes.Equal(root, old) {
		return store.ErrConflict
	}
	return atomicfile.Write(d.root, replacement, 0o600)
}

// lock polls, because a blocking flock could not be cancelled.
func (d dir) lock(ctx context.Context) (unlock func(), err error) {
	f, err := os.OpenFile(filepath.Join(d.folder, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() {
				_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) // Closing is not enough while a forked child shares f.
				f.Close()
			}, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			time.Sleep(time.Millisecond)
			err = ctx.Err()
		}
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", f.Name(), err)
		}
	}
}

func (d dir) Close() error { return nil }
