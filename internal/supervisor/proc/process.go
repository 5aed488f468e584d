// Package proc starts, finds again and stops processes that outlive the program that started them.
//
// There are no pid files, which can be lost or go stale. A process is started as the leader of a new session, with a
// mark in its environment, and the kernel's process table is the only record of it.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a session's leader, started here or adopted.
type Process struct {
	Pid     int
	Started time.Time

	handle *os.Process // a pidfd where there are any, so that it cannot come to mean another process
	done   chan struct{}
	exit   Exit
	forget context.CancelFunc
}

// Exit says how a process ended.
type Exit struct {
	// Code is -1 if a signal ended it, or if it was adopted: only a parent learns the code.
	Code   int
	Reason string
}

// Command says what to start.
type Command struct {
	Path, Dir string
	Env       []string
	// Output takes both streams. Being a file and no pipe, it stays valid whatever becomes of the starter.
	Output *os.File
	// Tethered ends the process's group when the starter's process ends, however it does.
	Tethered bool
}

// Start runs a command in a session, and so a process group, of its own.
func Start(c Command) (*Process, error) {
	var t *tether
	if c.Tethered {
		var err error
		if t, err = newTether(); err != nil {
			return nil, err
		}
	}
	cmd, err := start(c)
	if err != nil {
		t.release()
		return nil, err
	}
	t.tie(cmd.Process.Pid)
	p := &Process{Pid: cmd.Process.Pid, Started: time.Now(), handle: cmd.Process, done: make(chan struct{}), forget: func() {}}
	go func() {
		err := cmd.Wait()
		p.signalGroup(syscall.SIGKILL)
		p.exit = Exit{Code: cmd.ProcessState.ExitCode(), Reason: "exit status 0"}
		if err != nil {
			p.exit.Reason = err.Error()
		}
		t.release()
		close(p.done)
	}()
	return p, nil
}

func start(c Command) (*exec.Cmd, error) {
	// A child that another goroutine forked while the program was being written holds it open until that child execs,
	// and until then the program cannot run.
	for pause := time.Millisecond; ; pause *= 2 {
		cmd := &exec.Cmd{Path: c.Path, Dir: c.Dir, Env: c.Env, Stdout: c.Output, Stderr: c.Output, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
		if err := cmd.Start(); !errors.Is(err, syscall.ETXTBSY) || pause > time.Second/2 {
			return cmd, err
		}
		time.Sleep(pause)
	}
}

// Done is closed once the process has exited and what was left of its group has been killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for the process to end, and says how it did.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Signal signals the process's whole group, unless the process has gone and its id may be another's.
func (p *Process) Signal(sig syscall.Signal) {
	select {
	case <-p.done:
	default:
		if p.handle.Signal(syscall.Signal(0)) == nil {
			p.signalGroup(sig)
		}
	}
}

func (p *Process) signalGroup(sig syscall.Signal) {
	_ = syscall.Kill(-p.Pid, sig) // fails if the group is empty, which is the aim
}

// Stop sends SIGTERM and, after the grace or when ctx ends, SIGKILL. It returns once the process has exited.
func (p *Process) Stop(ctx context.Context, grace time.Duration) error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
		return nil
	case <-time.After(grace):
	case <-ctx.Done():
	}
	p.Signal(syscall.SIGKILL)
	select {
	case <-p.done:
		return nil
	case <-time.After(10 * time.Second):
		return fmt.Errorf("process %d has survived SIGKILL: look for a disk or a mount that hangs", p.Pid)
	}
}

// Forget leaves the process running, and frees what was used to watch it.
func (p *Process) Forget() { p.forget() }
