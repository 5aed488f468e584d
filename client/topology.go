package client

import (
	"context"
	"encoding/json"
	"time"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Status is what a topology is doing.
type Status string

// The statuses. A topology is Finished once its bounded input is used up; it keeps its slots until it is killed.
const (
	Active      Status = "ACTIVE"
	Inactive    Status = "INACTIVE"
	Rebalancing Status = "REBALANCING"
	Killed      Status = "KILLED"
	Finished    Status = "FINISHED"
)

// Summary is a topology's row in a listing.
type Summary struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Status Status `json:"status"`
	// NumTasks and NumWorkers count those that have a slot.
	NumTasks   int       `json:"num_tasks"`
	NumWorkers int       `json:"num_workers"`
	Submitted  time.Time `json:"submitted"`
	UptimeSecs int64     `json:"uptime_secs"`
	Owner      string    `json:"owner"`
	// Generation rises whenever all the workers are replaced, as by a rebalance.
	Generation uint64 `json:"generation"`
}

// Topology is all that nimbus knows of a topology.
type Topology struct {
	Summary
	RequestedWorkers int       `json:"requested_workers"`
	Guarantee        Guarantee `json:"guarantee"`
	// SpoutsWithoutPosition are those that keep a topology with epochs from being exactly-once.
	SpoutsWithoutPosition []string `json:"spouts_without_position,omitempty"`
	// Checkpoints is nil for a topology without epochs.
	Checkpoints *Checkpoints `json:"checkpoints,omitempty"`
	// Change is the latest update or restore, or nil.
	Change *Change `json:"change,omitempty"`
	// Components lists the spouts, then the bolts, each by name.
	Components []Component `json:"components"`
	Workers    []Worker    `json:"workers"`
	// Problems say why it is not placed as asked, or cannot start.
	Problems []string `json:"problems"`
	// Config has its secrets hidden.
	Config map[string]json.RawMessage `json:"config"`
}

// Component returns the spout or bolt of that name, or nil.
func (t *Topology) Component(name string) *Component {
	for i := range t.Components {
		if t.Components[i].Name == name {
			return &t.Components[i]
		}
	}
	return nil
}

// Component is a spout or a bolt.
type Component struct {
	Name      string  `json:"name"`
	Spout     bool    `json:"spout"`
	Executors int     `json:"executors"`
	Tasks     int     `json:"tasks"`
	Inputs    []Input `json:"inputs,omitempty"`
	Counters
	// CompleteLatencyMS is a spout's mean time from emit to ack, in milliseconds.
	CompleteLatencyMS float64 `json:"complete_latency_ms"`
	// Errors are the newest few, newest first.
	Errors []TaskError `json:"errors,omitempty"`
	// Halts say why executors have stopped for good.
	Halts []string `json:"halts,omitempty"`
	// Notes are what its executors have to say about their progress.
	Notes []string `json:"notes,omitempty"`
}

// Input is a bolt's subscription to a stream.
type Input struct {
	Component string   `json:"component"`
	Stream    string   `json:"stream"`
	Grouping  string   `json:"grouping"`
	Fields    []string `json:"fields,omitempty"`
}

// Counters are summed over a component's executors. They are about a second old, and a worker's share starts from
// zero when it restarts.
type Counters struct {
	Emitted uint64 `json:"emitted"`
	// Transferred counts the copies sent to tasks.
	Transferred uint64 `json:"transferred"`
	Executed    uint64 `json:"executed"`
	// Acked and Failed count tuples for a bolt and trees for a spout. Timeouts are not among the failed.
	Acked        uint64 `json:"acked"`
	Failed       uint64 `json:"failed"`
	TimedOut     uint64 `json:"timed_out"`
	DeadLettered uint64 `json:"dead_lettered"`
	InFlight
}

// InFlight is the work that a component has begun and not finished.
type InFlight struct {
	// Pending counts a spout's unfinished trees, and Retrying its records that await a retry.
	Pending  uint64 `json:"pending"`
	Retrying uint64 `json:"retrying"`
	// Held counts the tuples that a bolt holds, and Queued the batches that wait for it.
	Held   uint64 `json:"held"`
	Queued uint64 `json:"queued"`
}

// TaskError is an error or panic in a task.
type TaskError struct {
	Time    time.Time `json:"time"`
	Task    int       `json:"task"`
	Message string    `json:"message"`
}

// WorkerState is where a worker is in its life.
type WorkerState string

// The states of a worker.
const (
	WorkerUnplaced WorkerState = "unplaced" // it has no slot
	WorkerAssigned WorkerState = "assigned" // its supervisor has not reported on it
	WorkerFetching WorkerState = "fetching"
	WorkerStarting WorkerState = "starting"
	WorkerRunning  WorkerState = "running"
	WorkerFinished WorkerState = "finished" // its bounded input is used up
	WorkerDrained  WorkerState = "drained"
	WorkerBackoff  WorkerState = "backoff" // it has exited, and waits to be restarted
	WorkerStopping WorkerState = "stopping"
)

// Worker is one process of a topology.
type Worker struct {
	Index int         `json:"index"`
	Node  string      `json:"node"`
	Host  string      `json:"host"`
	Port  int         `json:"port"`
	PID   int         `json:"pid"`
	State WorkerState `json:"state"`
	// Components are those that have an executor here.
	Components []string  `json:"components"`
	Started    time.Time `json:"started,omitzero"`
	Restarts   int       `json:"restarts"`
	LastExit   *Exit     `json:"last_exit,omitempty"`
	// MissingPeers are the indexes of the workers that it needs and has no connection to.
	MissingPeers    []int  `json:"missing_peers,omitempty"`
	LostConnections uint64 `json:"lost_connections"`
}

// Exit says why a worker ended, or could not be started.
type Exit struct {
	Time time.Time `json:"time"`
	// Code is -1 if there is none.
	Code   int    `json:"code"`
	Reason string `json:"reason"`
	// Output is the end of what it printed.
	Output string `json:"output"`
}

// List returns every topology.
func (c *Client) List(ctx context.Context) ([]Summary, error) {
	reply, err := c.nimbus.ListTopologies(ctx, &pb.ListTopologiesRequest{})
	if err != nil {
		return nil, fromRPC(err)
	}
	return convertAll(reply.GetTopologies(), summaryOf), nil
}

// Describe returns the topology of that name.
func (c *Client) Describe(ctx context.Context, name string) (*Topology, error) {
	reply, err := c.nimbus.GetTopology(ctx, &pb.GetTopologyRequest{Name: name})
	if err != nil {
		return nil, fromRPC(err)
	}
	return topologyOf(reply), nil
}
