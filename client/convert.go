package client

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const newestErrors = 5 // of each component

// convertAll never returns nil, so that an empty list is [] in JSON.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func toInt(n uint32) int { return int(n) }

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func summaryOf(s *pb.TopologySummary) Summary {
	status := Status(strings.TrimPrefix(s.GetStatus().String(), "STATUS_"))
	if s.GetFinished() && (status == Active || status == Inactive) {
		status = Finished
	}
	submitted := timeOf(s.GetSubmitted())
	return Summary{
		Name: s.GetName(), ID: s.GetId(), Status: status, NumTasks: int(s.GetTasks()), NumWorkers: int(s.GetWorkers()),
		Submitted: submitted, UptimeSecs: max(0, int64(time.Since(submitted).Seconds())), Owner: s.GetOwner(), Generation: s.GetGeneration(),
	}
}

func topologyOf(from *pb.Topology) *Topology {
	t := &Topology{
		Summary:          summaryOf(from.GetSummary()),
		RequestedWorkers: int(from.GetRequestedWorkers()),
		Problems:         append([]string{}, from.GetProblems()...),
		Config:           map[string]json.RawMessage{},
		Checkpoints:      checkpointsOf(from),
		Change:           changeOf(from.GetChange()),
	}
	t.Guarantee, t.SpoutsWithoutPosition = guaranteeOf(from)
	for key, text := range from.GetConfig() {
		t.Config[key] = json.RawMessage(text)
	}

	hosted := map[uint32][]string{}
	for _, e := range from.GetLayout().GetExecutors() {
		hosted[e.GetWorker()] = append(hosted[e.GetWorker()], e.GetComponent())
	}
	t.Workers = convertAll(from.GetWorkers(), func(w *pb.Worker) Worker { return workerOf(w, slices.Compact(hosted[w.GetIndex()])) })

	reports := map[string][]*pb.ExecutorReport{}
	for _, w := range from.GetWorkers() {
		for _, e := range w.GetSlot().GetReport().GetExecutors() {
			reports[e.GetComponent()] = append(reports[e.GetComponent()], e)
		}
	}
	for _, spouts := range []bool{true, false} {
		for _, c := range from.GetGraph().GetComponents() {
			if c.GetSpout() == spouts {
				t.Components = append(t.Components, componentOf(c, reports[c.GetName()]))
			}
		}
	}
	return t
}

func componentOf(from *pb.Component, reports []*pb.ExecutorReport) Component {
	c := Component{
		Name: from.GetName(), Spout: from.GetSpout(), Executors: int(from.GetExecutors()), Tasks: int(from.GetTasks()),
		Inputs: convertAll(from.GetInputs(), inputOf),
	}
	var completeMS float64
	for _, report := range reports {
		c.add(report.GetCounters())
		// A sum over billions of trees outgrows a time.Duration.
		total := report.GetCounters().GetCompleteTime()
		completeMS += float64(total.GetSeconds())*1e3 + float64(total.GetNanos())/1e6
		for _, e := range report.GetErrors() {
			c.Errors = append(c.Errors, TaskError{Time: timeOf(e.GetTime()), Task: int(e.GetTask()), Message: e.GetMessage()})
		}
		c.Notes = append(c.Notes, report.GetNotes()...)
		if reason := report.GetHalted(); reason != "" {
			c.Halts = append(c.Halts, reason)
		}
	}
	slices.Sort(c.Notes)
	c.Notes = slices.Compact(c.Notes)
	if c.Spout && c.Acked > 0 {
		c.CompleteLatencyMS = completeMS / float64(c.Acked)
	}
	slices.SortStableFunc(c.Errors, func(a, b TaskError) int { return b.Time.Compare(a.Time) })
	c.Errors = c.Errors[:min(len(c.Errors), newestErrors)]
	return c
}

func (c *Counters) add(more *pb.Counters) {
	c.Emitted += more.GetEmitted()
	c.Transferred += more.GetTransferred()
	c.Executed += more.GetExecuted()
	c.Acked += more.GetAcked()
	c.Failed += more.GetFailed()
	c.TimedOut += more.GetTimedOut()
	c.DeadLettered += more.GetDeadLettered()
	c.Pending += more.GetPending()
	c.Retrying += more.GetRetrying()
	c.Held += more.GetHeld()
	c.Queued += more.GetQueued()
}

func inputOf(in *pb.Input) Input {
	grouping := strings.ToLower(strings.TrimPrefix(in.GetGrouping().String(), "GROUPING_"))
	return Input{Component: in.GetComponent(), Stream: in.GetStream(), Grouping: strings.ReplaceAll(grouping, "_", "-"), Fields: in.GetFields()}
}

func workerOf(from *pb.Worker, components []string) Worker {
	slot := from.GetSlot()
	w := Worker{
		Index: int(from.GetIndex()), Node: from.GetNode(), Host: from.GetHost(), Port: int(from.GetPort()),
		PID: int(slot.GetPid()), State: stateOf(from), Components: components, Started: timeOf(slot.GetStarted()),
		Restarts: int(slot.GetRestarts()), MissingPeers: convertAll(slot.GetReport().GetMissingPeers(), toInt),
		LostConnections: slot.GetReport().GetLostConnections(),
	}
	if exit := slot.GetLastExit(); exit != nil {
		w.LastExit = &Exit{Time: timeOf(exit.GetTime()), Code: int(exit.GetCode()), Reason: exit.GetReason(), Output: exit.GetOutput()}
	}
	return w
}

func stateOf(w *pb.Worker) WorkerState {
	if w.GetNode() == "" {
		return WorkerUnplaced
	}
	switch w.GetSlot().GetState() {
	case pb.SlotState_SLOT_STATE_UNSPECIFIED:
		return WorkerAssigned
	case pb.SlotState_SLOT_STATE_FETCHING:
		return WorkerFetching
	case pb.SlotState_SLOT_STATE_BACKOFF:
		return WorkerBackoff
	case pb.SlotState_SLOT_STATE_STOPPING:
		return WorkerStopping
	}
	switch w.GetSlot().GetReport().GetPhase() {
	case pb.Phase_PHASE_RUNNING:
		return WorkerRunning
	case pb.Phase_PHASE_FINISHED:
		return WorkerFinished
	case pb.Phase_PHASE_DRAINED:
		return WorkerDrained
	}
	return WorkerStarting
}
