package client

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/config"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const defaultDescribeTimeout = 30 * time.Second

// describe runs a binary to ask for its graph. It runs in the submitter's working directory, against which the program
// resolves relative paths; dir is a private folder for the exchange.
func (p program) describe(ctx context.Context, binary, dir string, req *pb.DescribeRequest, timeout time.Duration) (*pb.DescribeResponse, error) {
	question, err := proto.Marshal(req)
	if err != nil {
		return nil, failf(ErrInvalid, "a name or setting is not valid text: %w", err)
	}
	file := filepath.Join(dir, "describe")
	if err := os.WriteFile(file, question, 0o600); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, binary)
	cmd.Env = append(os.Environ(), pb.DescribeEnv+"="+file)
	output, runErr := runInGroup(cmd)
	redact := config.Values(req.GetOverrides()).Redact
	output = indent(redact(output))

	answer, err := os.ReadFile(file)
	reply := &pb.DescribeResponse{}
	answered := err == nil && !bytes.Equal(answer, question) && proto.Unmarshal(answer, reply) == nil && reply.GetProtocol() != 0
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(runErr, fs.ErrPermission):
		return nil, failf(ErrInvalid, "%s may not be run, and so cannot describe its graph: make it executable with chmod +x", p.label)
	case !answered && limited.Err() != nil:
		return nil, failf(ErrNotTopology, "%s did not describe its graph within %v: call storm.Main first thing in main, and leave slow work to the tasks%s", p.label, timeout, output)
	case !answered && runErr != nil:
		return nil, failf(ErrNotTopology, "%s failed before it described its graph (%v): it must call storm.Main%s", p.label, runErr, output)
	case !answered:
		return nil, failf(ErrNotTopology, "%s is not a topology, since it ended without describing a graph: call storm.Main in its main function%s", p.label, output)
	case reply.GetProtocol() != pb.Protocol:
		return nil, failf(ErrProtocol, "%s speaks protocol %d and this client speaks %d: rebuild it with the cluster's version of %s", p.label, reply.GetProtocol(), pb.Protocol, module)
	case reply.GetError() != "":
		return nil, failf(ErrInvalid, "%s: %s", p.label, config.Merge(req.GetOverrides(), reply.GetConfig()).Redact(reply.GetError()))
	}
	return reply, nil
}

// runInGroup runs a command and returns the start of its output. Any process that it started ends with it.
func runInGroup(cmd *exec.Cmd) (output string, err error) {
	var kept head
	cmd.Stdout, cmd.Stderr = &kept, &kept
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err = cmd.Run(); errors.Is(err, exec.ErrWaitDelay) {
		err = cmd.Cancel() // It has exited, but its children hold the pipe.
	}
	return kept.String(), err
}

// head keeps the first lines written to it, where compilers and panics put the cause.
type head struct {
	text []byte
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	const limit = 8 << 10
	n := min(len(p), limit-len(h.text))
	h.text, h.cut = append(h.text, p[:n]...), h.cut || n < len(p)
	return len(p), nil
}

func (h *head) String() string {
	if h.cut {
		// Half a line could hold half a secret, which would not be recognized.
		return string(h.text[:bytes.LastIndexByte(h.text, '\n')+1]) + "..."
	}
	return string(h.text)
}
