package dev

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stormcell-io/stormcell/internal/atomicfile"
	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
)

const (
	lockName = "dev.lock"
	// header tells our storm.yaml from one that a person wrote.
	header = "# Written by stormctl dev at each start."
)

// DefaultDir returns the folder of the cluster that stormctl finds without being told.
func DefaultDir() string { return filepath.Join(stormyaml.Home(), "dev") }

// Find returns the storm.yaml of the cluster that runs in dir, or "" if none does.
func Find(dir string) string {
	f, err := os.Open(filepath.Join(dir, lockName))
	if err != nil {
		return ""
	}
	defer f.Close()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return ""
	}
	return filepath.Join(dir, stormyaml.FileName)
}

// claim locks dir for this process. The lock ends with the process, so there is never a stale one.
func claim(dir string) (io.Closer, error) {
	path := filepath.Join(dir, stormyaml.FileName)
	if text, err := os.ReadFile(path); err == nil && !bytes.HasPrefix(text, []byte(header)) {
		return nil, fmt.Errorf("%s was not written by stormctl dev, which would overwrite it: choose another folder with --dir", path)
	}
	var f *os.File
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		f, err = os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: choose another folder with --dir", err)
	}
	// Find holds the lock for a moment, so one refusal proves nothing.
	for range 10 {
		if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return f, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another stormctl dev is using the folder %s: stop it, or give this one its own --dir and --port", dir)
	}
	return nil, fmt.Errorf("cannot lock %s (%w): choose another folder with --dir", f.Name(), err)
}

// writeConfig writes the file that nimbus and clients read. Its paths are relative, so the folder can be moved.
func writeConfig(dir, nimbus string) (path string, err error) {
	path = filepath.Join(dir, stormyaml.FileName)
	text := header + "\n" + stormyaml.Format(config.Values{
		"nimbus.seeds":          fmt.Sprintf("[%q]", nimbus),
		"storm.local.dir":       `"."`,
		"storm.credentials.dir": `"admin"`,
	})
	return path, atomicfile.Write(path, []byte(text), 0o600)
}
