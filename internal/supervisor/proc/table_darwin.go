package proc

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func listPids() ([]int, error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	pids := make([]int, len(table))
	for i, row := range table {
		pids[i] = int(row.Proc.P_pid)
	}
	return pids, err
}

func lookUp(pid int, variable string) (Entry, bool) {
	row, rowErr := unix.SysctlKinfoProc("kern.proc.pid", pid)
	argsAndEnvironment, argsErr := unix.SysctlRaw("kern.procargs2", pid)
	session, sessionErr := unix.Getsid(pid)
	if errors.Join(rowErr, argsErr, sessionErr) != nil {
		return Entry{}, false
	}
	const argcBytes = 4
	program, started := firstIn(argsAndEnvironment[min(argcBytes, len(argsAndEnvironment)):]), time.Unix(row.Proc.P_starttime.Unix())
	mark, ok := markIn(argsAndEnvironment, variable)
	return Entry{Pid: pid, Started: started, Program: program, Mark: mark, Session: session, variable: variable}, ok
}

func running(pid int) bool {
	const zombie = 5 // SZOMB
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && row.Proc.P_stat != zombie
}

// awaitExit leaves the caller to poll.
func awaitExit(context.Context, *os.Process) error { return errors.ErrUnsupported }
