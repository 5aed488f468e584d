package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// daemon is an etcd member, a nimbus or a supervisor, through any number of processes.
type daemon struct {
	*host
	name, dir string
	port      int
	args      []string

	process *os.Process
	exited  chan struct{}
}

func (d *daemon) String() string { return d.name }

func (d *daemon) address() string { return net.JoinHostPort(d.ip, strconv.Itoa(d.port)) }

func (d *daemon) configFile() string { return filepath.Join(d.dir, "config.yaml") }

// install writes the daemon's settings, and has it started with the command and then their file.
func (d *daemon) install(settings map[string]any, command ...string) error {
	d.args = slices.Concat(command, []string{d.configFile()})
	text, err := json.MarshalIndent(settings, "", "  ")
	return errors.Join(err, os.MkdirAll(d.dir, 0o700), os.WriteFile(d.configFile(), text, 0o600))
}

func (d *daemon) start() error {
	log, err := os.OpenFile(d.dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.command(d.args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // its log says why
		close(exited)
	}()
	return nil
}

func (d *daemon) running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.process != nil
	}
}

func (d *daemon) signal(sig syscall.Signal) error {
	if err := d.process.Signal(sig); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}
