package supervisor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	maxLogBytes    = 64 << 20
	maxOutputBytes = 4 << 10   // of an exit's record
	outputWindow   = 256 << 10 // the end of the log, from which that is chosen
)

// openLog opens a worker's log for appending, which lets it be truncated under the worker, and returns its size.
func openLog(path string) (*os.File, int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, 0, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, 0, err
	}
	size, _ := f.Seek(0, io.SeekEnd) // fails only if an operator has put a pipe there
	return f, size, nil
}

// rotateLog moves the last limit bytes of a log that has passed the limit to path.1. The worker holds the file open,
// so it is copied and truncated, and what is written in the instant between the two is lost.
func rotateLog(path string, limit int64) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() <= limit {
		return nil
	}
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err = f.Seek(-limit, io.SeekEnd); err == nil {
		err = writeFrom(io.LimitReader(f, 2*limit), path+".1", 0o600) // with what arrives meanwhile
	}
	// Also if the copy failed, since a full disk is the likely cause.
	return errors.Join(err, os.Truncate(path, 0))
}

var crashHeading = regexp.MustCompile(`(?m)^(panic|fatal error): `)

// lastOutput returns the end of what a process wrote to its log from start on, as valid UTF-8. Of a Go crash it returns
// the beginning instead, which has the cause.
func lastOutput(path string, start int64, redact func(string) string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	end, _ := f.Seek(0, io.SeekEnd)
	if start > end {
		start = 0 // rotated since
	}
	start = max(start, end-outputWindow)
	window, _ := io.ReadAll(io.NewSectionReader(f, start, end-start))
	text := redact(string(window)) // before cutting, which could leave half a secret
	if len(text) > maxOutputBytes {
		from := len(text) - maxOutputBytes
		if crash := crashHeading.FindStringIndex(text); crash != nil && crash[0] < from {
			text = text[crash[0]:][:maxOutputBytes]
		} else if _, whole, _ := strings.Cut(text[from:], "\n"); whole != "" {
			text = whole
		} else {
			text = text[from:]
		}
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
