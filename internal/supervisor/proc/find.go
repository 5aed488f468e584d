package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Entry is a row of the process table.
type Entry struct {
	Pid     int
	Started time.Time
	// Program is the path by which it was run.
	Program string
	// Mark is the value of the variable by which it was found.
	Mark string
	// Session is the pid of the process that [Start] started, for that one and for its descendants.
	Session int

	variable string
}

// Find lists this user's processes that were started with variable set to something that begins with prefix, the
// oldest first.
func Find(variable, prefix string) ([]Entry, error) {
	pids, err := listPids()
	if err != nil {
		return nil, fmt.Errorf("reading the process table: %w", err)
	}
	var found []Entry
	for _, pid := range pids {
		if e, ok := lookUp(pid, variable); ok && strings.HasPrefix(e.Mark, prefix) && pid != os.Getpid() {
			found = append(found, e)
		}
	}
	slices.SortStableFunc(found, func(a, b Entry) int { return a.Started.Compare(b.Started) })
	return found, nil
}

// markIn returns a variable's value from NUL-separated NAME=value pairs.
func markIn(environment []byte, variable string) (string, bool) {
	for pair := range bytes.SplitSeq(environment, []byte{0}) {
		if value, ok := bytes.CutPrefix(pair, []byte(variable+"=")); ok {
			return string(value), true
		}
	}
	return "", false
}

// firstIn returns the first of some NUL-terminated strings.
func firstIn(list []byte) string {
	first, _, _ := bytes.Cut(list, []byte{0})
	return string(first)
}

// current reports whether the entry's pid still means the process that was found.
func (e Entry) current() bool {
	now, ok := lookUp(e.Pid, e.variable)
	return ok && now.Mark == e.Mark && now.Session == e.Session
}

// open returns a handle on the process. Checking after opening proves that the handle is not on an heir to the pid.
func (e Entry) open() (*os.Process, error) {
	handle, err := os.FindProcess(e.Pid)
	if err != nil {
		return nil, err
	}
	if !e.current() {
		return nil, errors.Join(os.ErrProcessDone, handle.Release())
	}
	return handle, nil
}

// Kill kills this one process, if it is still there.
func (e Entry) Kill() {
	if handle, err := e.open(); err == nil {
		_ = errors.Join(handle.Kill(), handle.Release()) // fails if it has just ended
	}
}

// Adopt starts to watch a session's leader. It fails if that has ended since it was found.
func (e Entry) Adopt() (*Process, error) {
	handle, err := e.open()
	if err != nil {
		return nil, err
	}
	ctx, forget := context.WithCancel(context.Background())
	p := &Process{Pid: e.Pid, Started: e.Started, handle: handle, done: make(chan struct{}), forget: forget}
	go func() {
		defer forget()
		if awaitExit(ctx, handle) != nil {
			for ctx.Err() == nil && e.current() {
				time.Sleep(20 * time.Millisecond)
			}
		}
		if ctx.Err() != nil {
			return
		}
		// Its parent may have reaped it long ago, if this process was frozen. A pid is not reused while its group lasts.
		if !running(e.Pid) {
			p.signalGroup(syscall.SIGKILL)
		}
		p.exit = Exit{Code: -1, Reason: "exited with an unknown status, having been adopted"}
		close(p.done)
	}()
	return p, nil
}
