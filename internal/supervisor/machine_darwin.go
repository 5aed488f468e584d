package supervisor

import "golang.org/x/sys/unix"

// machineMemory returns the bytes of memory in the machine.
func machineMemory() (uint64, error) { return unix.SysctlUint64("hw.memsize") }
