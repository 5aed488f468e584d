package proc

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func listPids() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func lookUp(pid int, variable string) (Entry, bool) {
	var owner unix.Stat_t
	if unix.Stat(procFile(pid, ""), &owner) != nil || int(owner.Uid) != os.Geteuid() {
		return Entry{}, false
	}
	environment, _ := os.ReadFile(procFile(pid, "environ")) // empty once it has exited
	mark, ok := markIn(environment, variable)
	if !ok {
		return Entry{}, false
	}
	// In a container the same mark names other files.
	theirs, _ := os.Readlink(procFile(pid, "ns/pid"))
	ours, _ := os.Readlink("/proc/self/ns/pid")
	args, _ := os.ReadFile(procFile(pid, "cmdline"))
	s, ok := readStat(pid)
	return Entry{Pid: pid, Started: s.started, Program: firstIn(args), Mark: mark, Session: s.session, variable: variable}, ok && theirs == ours
}

func running(pid int) bool {
	s, ok := readStat(pid)
	return ok && !s.exited
}

type stat struct {
	exited  bool
	session int
	started time.Time
}

// readStat reads the fields of proc_pid_stat(5) that follow the program's name, which may itself hold anything.
func readStat(pid int) (stat, bool) {
	const state, session, startTicks, tick = 0, 3, 19, 10 * time.Millisecond
	text, _ := os.ReadFile(procFile(pid, "stat"))
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) <= startTicks {
		return stat{}, false
	}
	sid, sessionErr := strconv.Atoi(fields[session])
	ticks, ticksErr := strconv.ParseInt(fields[startTicks], 10, 64)
	var uptime unix.Timespec
	err := errors.Join(sessionErr, ticksErr, unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime))
	started := time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano()))
	return stat{exited: fields[state] == "Z" || fields[state] == "X", session: sid, started: started}, err == nil
}

// awaitExit waits on the process's pidfd. It fails if the kernel has none, or if ctx ends.
func awaitExit(ctx context.Context, handle *os.Process) error {
	var fd int
	var dupErr error
	err := handle.WithHandle(func(pidfd uintptr) { fd, dupErr = unix.FcntlInt(pidfd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true) // hands the waiting to Go's poller, where closing the file ends it
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	raw, rawErr := file.SyscallConn()
	if err := errors.Join(err, rawErr); err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		for {
			if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
}
