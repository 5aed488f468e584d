package dev

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
)

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// choosePort returns the first of n free ports in a row: first itself, or if that is zero, any.
func choosePort(first, n int) (int, error) {
	if first != 0 {
		return first, checkPorts(first, n)
	}
	// Slots bind their ports late, so these lie below the range from which the kernel numbers connections.
	const low, high = 10000, 32000
	var err error
	for range 100 {
		first = low + rand.N(high-low)
		if err = checkPorts(first, n); err == nil {
			break
		}
	}
	return first, err
}

func checkPorts(first, n int) error {
	for port := first; port < first+n; port++ {
		listener, err := net.Listen("tcp", address(port))
		if err != nil {
			if cause, ok := errors.AsType[*os.SyscallError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("port %d cannot be used (%w), and this cluster needs %d to %d: choose another range with --port", port, err, first, first+n-1)
		}
		listener.Close()
	}
	return nil
}
