package supervisor

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/config"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// job is one worker's part of an assignment. It never changes.
type job struct {
	placement
	topology *pb.AssignedTopology
	settings config.Topology
	memoryMB float64
	// invalid says why the worker cannot be started.
	invalid error
}

// jobsIn returns an assignment's jobs by port.
func jobsIn(a *pb.NodeAssignment, node *pb.Node) map[uint32]*job {
	jobs := map[uint32]*job{}
	for _, t := range a.GetTopologies() {
		settings, settingsErr := config.ParseTopology(t.GetConfig())
		for _, w := range t.GetWorkers() {
			j := &job{placement: placementOf(w.GetPort(), w.GetId()), topology: t, settings: settings, memoryMB: w.GetMemoryMb()}
			j.invalid = errors.Join(settingsErr, j.check(node))
			jobs[j.port] = j
		}
	}
	return jobs
}

func (j *job) check(node *pb.Node) error {
	program := j.topology.GetProgram()
	switch {
	case !slices.Contains(node.GetPorts(), j.port):
		return fmt.Errorf("port %d is not in this node's supervisor.slots.ports: add it, or rebalance the topology", j.port)
	case program.GetPlatform() != node.GetPlatform():
		return fmt.Errorf("the program is built for %s and this node is %s: submit it built for that", program.GetPlatform(), node.GetPlatform())
	case program.GetProtocol() != pb.Protocol:
		return fmt.Errorf("the program speaks protocol %d and this supervisor %d: rebuild it with the cluster's version of Stormcell", program.GetProtocol(), pb.Protocol)
	}
	for name := range program.GetFiles() {
		if err := checkFileName(name); err != nil {
			return err
		}
	}
	return checkTopologyID(j.placement.topology)
}

// redact hides the topology's secrets in text.
func (j *job) redact(text string) string { return config.Values(j.topology.GetConfig()).Redact(text) }

// A stored assignment is this line, a SHA-256 of the cluster's pin and the message, and the message. So one from
// another cluster reads as damaged.
const assignmentHeader = "Stormcell assignment, format 1\n"

func seal(pin string, message []byte) []byte {
	sum := sha256.Sum256(append([]byte(pin), message...))
	return slices.Concat([]byte(assignmentHeader), sum[:], message)
}

// storeAssignment does not wait for the disk, which would delay every start: what a power cut loses, nimbus sends again.
func storeAssignment(path, pin string, a *pb.NodeAssignment) error {
	message, err := proto.Marshal(a)
	if err == nil {
		err = os.WriteFile(path+".new", seal(pin, message), 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		os.Remove(path) // the older one would have a restarted supervisor stop the newer workers
	}
	return err
}

// loadAssignment returns nil if none is stored. It sets a damaged one aside.
func loadAssignment(path, pin string) (*pb.NodeAssignment, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	a := &pb.NodeAssignment{}
	message := text[min(len(assignmentHeader)+sha256.Size, len(text)):]
	if !bytes.Equal(text, seal(pin, message)) || proto.Unmarshal(message, a) != nil {
		return nil, errors.Join(fmt.Errorf("%s is damaged or from another cluster", path), os.Rename(path, path+".damaged"))
	}
	return a, nil
}
