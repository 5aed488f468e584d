package runtime

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// napper sleeps for less than a millisecond. On Linux an idle Go process rounds its timers up to that, which would
// be most of a lightly loaded topology's latency; a timerfd wakes the poller on time.
type napper struct {
	fd   int
	file *os.File
}

func (n *napper) nap(d time.Duration) {
	if d > 0 && !n.napOnTimerfd(d) {
		time.Sleep(d)
	}
}

func (n *napper) napOnTimerfd(d time.Duration) bool {
	if n.file == nil {
		fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			return false
		}
		n.fd, n.file = fd, os.NewFile(uintptr(fd), "timerfd")
	}
	if unix.TimerfdSettime(n.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) != nil {
		return false
	}
	var expirations [8]byte
	_, err := n.file.Read(expirations[:])
	return err == nil
}

func (n *napper) close() {
	if n.file != nil {
		n.file.Close()
	}
}
