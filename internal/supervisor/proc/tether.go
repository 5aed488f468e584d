package proc

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// tether is a shell that kills a process group if its input, a pipe from this process, ends without a word of release.
// The parent-death signal would be simpler, but it spares the rest of the group, fires when Go retires the thread that
// forked, and exists only on Linux. A nil tether does nothing.
type tether struct {
	shell *exec.Cmd
	input io.WriteCloser
}

const tetherScript = `read group && [ -n "$group" ] && ! read released && kill -s KILL -- "-$group"`

func newTether() (*tether, error) {
	shell := exec.Command("/bin/sh", "-c", tetherScript)
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of what is aimed at this process's group
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("tying the process to this one: %w", err)
	}
	return &tether{shell, input}, nil
}

func (t *tether) tie(group int) {
	if t != nil {
		fmt.Fprintln(t.input, group)
	}
}

func (t *tether) release() {
	if t != nil {
		fmt.Fprintln(t.input)
		_ = t.shell.Wait() // its status is that of the test that ended the script
	}
}
