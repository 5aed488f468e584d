package checkpoint

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func openDir(t *testing.T, path string) dir {
	t.Helper()
	s, err := Dir(path, "wordcount")
	must(t, err)
	return s.(dir)
}

// Each Fence adds one to the incarnation, so two swaps that both won would leave it short.
func TestDirAcrossProcesses(t *testing.T) {
	const variable, processes, fences = "CHECKPOINT_TEST_DIR", 3, 50
	if path := os.Getenv(variable); path != "" {
		for range fences {
			fence(t, Open(openDir(t, path)), 0)
		}
		return
	}
	path := filepath.Join(t.TempDir(), "not", "made", "yet")
	var children []*exec.Cmd
	for range processes {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+path)
		must(t, child.Start())
		children = append(children, child)
	}
	for _, child := range children {
		must(t, child.Wait())
	}
	if m, err := Open(openDir(t, path)).Current(t.Context()); err != nil || m.GetIncarnation() != processes*fences {
		t.Errorf("the incarnation is %d, %v; want %d", m.GetIncarnation(), err, processes*fences)
	}
}

func TestDirGivesUpOnAHeldLock(t *testing.T) {
	d := openDir(t, t.TempDir())
	unlock, err := d.lock(t.Context())
	must(t, err)
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantError(t, d.SwapRoot(ctx, nil, []byte("one")), context.DeadlineExceeded, "cannot lock")
}

func TestDirChecksNames(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "state")
	for _, topology := range []string{"..", "../up", "/"} {
		s, err := Dir(path, topology)
		must(t, err)
		if folder := s.(dir).folder; filepath.Dir(folder) != path {
			t.Errorf("topology %q is kept in %s", topology, folder)
		}
	}
	d := openDir(t, path)
	for _, id := range []string{"", "../root", "A", "a\n", strings.Repeat("a", 101)} {
		_, err := d.GetChunk(ctx, id)
		for _, err := range []error{err, d.PutChunk(ctx, id, nil), d.DeleteChunks(ctx, []string{id})} {
			wantError(t, err, ErrRefused, "not a chunk's id")
		}
	}
	must(t, d.SwapRoot(ctx, nil, []byte("one")))
	if _, err := Dir(d.root, "a"); err == nil || !strings.Contains(err.Error(), "cannot keep state in "+d.root) {
		t.Errorf("a file in place of the folder gave %v", err)
	}
}

func TestDirSweepsUpAfterACrash(t *testing.T) {
	d := openDir(t, t.TempDir())
	abandoned, inUse := filepath.Join(d.chunks, ".partial-1"), filepath.Join(d.chunks, ".partial-2")
	must(t, errors.Join(os.WriteFile(abandoned, nil, 0o600), os.WriteFile(inUse, nil, 0o600)))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*abandonedAfter)))
	if ids := chunkIDs(t, d); len(ids) > 0 {
		t.Errorf("half-written files are listed as %v", ids)
	}
	must(t, d.DeleteChunks(t.Context(), []string{"a"}))
	if left, err := os.ReadDir(d.chunks); err != nil || len(left) != 1 || left[0].Name() != filepath.Base(inUse) {
		t.Errorf("%v are left, %v; want only the file in use", left, err)
	}
}
