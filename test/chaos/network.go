package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	subnet = "10.77.0."
	// nobody is the hardware address of no host. What is sent there vanishes, with no error to the sender.
	nobody = "02:00:00:00:00:00"
)

// network is loopback, or a bridge in this process's own namespace with a further namespace for each host. The
// namespaces have no names, so they end with their last process.
type network struct {
	bridged bool
	hosts   []*host
	port    int // the last one given out
}

// host is a machine on the network.
type host struct {
	ip        string
	holder    *exec.Cmd // keeps the namespace, if there is one, until its input closes
	namespace string
}

// canIsolate reports why this process cannot make network namespaces.
func canIsolate() error {
	if os.Geteuid() != 0 {
		return errors.New("not root")
	}
	if _, err := exec.LookPath("nsenter"); err != nil {
		return err
	}
	return execute(exec.Command("unshare", "--net", "ip", "link", "add", "name", "br0", "type", "bridge"))
}

// isolate runs this program again, as the same process, in an empty network namespace.
func isolate(env ...string) error {
	self, selfErr := os.Executable()
	unshare, unshareErr := exec.LookPath("unshare")
	if err := errors.Join(selfErr, unshareErr); err != nil {
		return err
	}
	return syscall.Exec(unshare, append([]string{unshare, "--net", self}, os.Args[1:]...), append(os.Environ(), env...))
}

func newNetwork(bridged bool) (*network, error) {
	// Below the ephemeral ports, which an outgoing connection could take while a daemon is down.
	n := &network{bridged: bridged, port: 10000 + rand.IntN(20000)}
	if !bridged {
		return n, nil
	}
	if addresses, err := net.InterfaceAddrs(); err != nil || len(addresses) > 0 {
		return nil, errors.Join(fmt.Errorf("this network namespace is in use: unset %s", folderEnv), err)
	}
	return n, new(host).configure("link set lo up", "link add name br0 type bridge", "address add "+n.ownIP()+"/24 dev br0", "link set br0 up")
}

// ownIP is where the hosts can reach this process.
func (n *network) ownIP() string {
	if n.bridged {
		return subnet + "254"
	}
	return "127.0.0.1"
}

func (n *network) freePort() int {
	for {
		n.port++
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(n.port)); !errors.Is(err, syscall.EADDRINUSE) {
			if err == nil {
				l.Close()
			}
			return n.port
		}
	}
}

func (n *network) addHost() (*host, error) {
	if !n.bridged {
		return &host{ip: "127.0.0.1"}, nil
	}
	number := strconv.Itoa(len(n.hosts) + 1)
	h := &host{ip: subnet + number, holder: exec.Command("unshare", "--net", "cat")}
	h.holder.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	in, inErr := h.holder.StdinPipe()
	out, outErr := h.holder.StdoutPipe()
	if err := errors.Join(inErr, outErr, h.holder.Start()); err != nil {
		return nil, err
	}
	n.hosts = append(n.hosts, h)
	// The echo shows that cat runs, and so that the namespace is there.
	_, writeErr := in.Write([]byte{0})
	_, readErr := io.ReadFull(out, make([]byte, 1))
	pid := strconv.Itoa(h.holder.Process.Pid)
	namespace, err := os.Readlink("/proc/" + pid + "/ns/net")
	if err := errors.Join(writeErr, readErr, err); err != nil {
		return nil, err
	}
	h.namespace = namespace
	if err := new(host).configure("link add name veth"+number+" type veth peer name eth0 netns "+pid, "link set veth"+number+" master br0 up"); err != nil {
		return nil, err
	}
	return h, h.configure("link set lo up", "address add "+h.ip+"/24 dev eth0", "link set eth0 up")
}

// command runs a program on the host, out of reach of the terminal's Ctrl-C.
func (h *host) command(args ...string) *exec.Cmd {
	if h.holder != nil {
		args = append([]string{"nsenter", "--net", "--target", strconv.Itoa(h.holder.Process.Pid)}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// configure runs commands of ip(8) on the host.
func (h *host) configure(commands ...string) error {
	cmd := h.command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return execute(cmd)
}

// cut silently drops all packets between one daemon's host and those of the others, and returns how to mend that.
func cut(one *daemon, others []*daemon) (mend func() error, err error) {
	apply := func(format string) error {
		var errs []error
		var own []string
		for _, other := range others {
			own = append(own, fmt.Sprintf(format, other.ip))
			errs = append(errs, other.configure(fmt.Sprintf(format, one.ip)))
		}
		return errors.Join(append(errs, one.configure(own...))...)
	}
	return func() error { return apply("neigh del %s dev eth0") }, apply("neigh replace %s dev eth0 nud permanent lladdr " + nobody)
}

// close lets the namespaces go, and fails if a process still keeps one.
func (n *network) close() error {
	var errs []error
	links, _ := filepath.Glob("/proc/[0-9]*/ns/net")
	for _, link := range links {
		namespace, err := os.Readlink(link)
		if err == nil && slices.ContainsFunc(n.hosts, func(h *host) bool {
			return h.namespace == namespace && link != fmt.Sprintf("/proc/%d/ns/net", h.holder.Process.Pid)
		}) {
			errs = append(errs, fmt.Errorf("a namespace is left: %s keeps it", link))
		}
	}
	for _, h := range n.hosts {
		errs = append(errs, h.holder.Process.Kill())
		_ = h.holder.Wait() // "killed"
	}
	return errors.Join(errs...)
}

func execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(string(output)))
	}
	return nil
}
