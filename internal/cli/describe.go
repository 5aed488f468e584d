package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stormcell-io/stormcell/client"
)

func (a *app) describeCommand() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "describe NAME",
		Short: "Show a topology's components, counters, workers and errors",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			t, err := c.Describe(ctx, args[0])
			if err != nil {
				return err
			}
			return a.show(t, func(w io.Writer) { writeTopology(w, t) })
		}),
	})
}

func writeTopology(w io.Writer, t *client.Topology) {
	head := table{
		{"Topology:", fmt.Sprintf("%s (%s)", t.Name, t.ID)},
		{"Status:", t.Status},
		{"Owner:", t.Owner},
		{"Uptime:", since(t.Submitted)},
		{"Workers:", fmt.Sprintf("%d of %d requested", t.NumWorkers, t.RequestedWorkers)},
		{"Guarantee:", guarantee(t)},
	}
	slices.Concat(head, checkpointRows(t.Checkpoints), changeRows(t.Change)).write(w)
	spouts, bolts := componentTables(t.Components)
	for _, rows := range []table{spouts, bolts, workerTable(t.Workers)} {
		if len(rows) > 1 {
			fmt.Fprintln(w)
			rows.write(w)
		}
	}

	var halts, notes, errs, exits []string
	if t.Checkpoints != nil && t.Checkpoints.Halted != "" {
		halts = append(halts, t.Checkpoints.Halted)
	}
	for _, c := range t.Components {
		for _, note := range c.Notes {
			notes = append(notes, c.Name+": "+note)
		}
		for _, reason := range c.Halts {
			halts = append(halts, c.Name+": "+reason)
		}
		for _, e := range c.Errors {
			errs = append(errs, fmt.Sprintf("%s, task %d, %v ago:\n%s", c.Name, e.Task, since(e.Time), indented(e.Message)))
		}
	}
	for _, worker := range t.Workers {
		if exit := worker.LastExit; exit != nil {
			exits = append(exits, fmt.Sprintf("worker %d, %v ago: %s", worker.Index, since(exit.Time), exit.Reason))
			if strings.TrimSpace(exit.Output) != "" {
				exits = append(exits, indented(exit.Output))
			}
		}
	}
	writeSection(w, "Problems", t.Problems)
	writeSection(w, "Halted", halts)
	writeSection(w, "Notes", notes)
	writeSection(w, "Newest errors", errs)
	writeSection(w, "Last exits", exits)
	if t.Change != nil && t.Change.Failure != "" {
		writeSection(w, "Why the last change was undone", []string{t.Change.Failure})
	}
}

func guarantee(t *client.Topology) string {
	switch {
	case len(t.SpoutsWithoutPosition) > 0:
		return fmt.Sprintf("%s, since these spouts save no position: %s", t.Guarantee, strings.Join(t.SpoutsWithoutPosition, ", "))
	case t.Guarantee == client.AtMostOnce:
		return fmt.Sprintf("%s, since tracking is off", t.Guarantee)
	}
	return string(t.Guarantee)
}

func checkpointRows(c *client.Checkpoints) (rows table) {
	switch {
	case c == nil:
		return nil
	case c.Committed.IsZero():
		rows.add("Checkpoint:", "none reported yet")
	default:
		rows.add("Checkpoint:", fmt.Sprintf("epoch %d, %v old, %s (%s new), took %.1fms", c.Epoch, since(c.Committed), size(c.Bytes), size(c.WrittenBytes), c.DurationMS))
	}
	rows.add("Rollbacks:", c.Rollbacks)
	if c.Waiting != "" {
		rows.add("Waiting for:", c.Waiting)
	}
	return rows
}

func changeRows(c *client.Change) table {
	switch {
	case c == nil:
		return nil
	case c.Restore != "":
		return table{{"Last change:", fmt.Sprintf("restore of %s (%s)", c.Restore, c.Stage)}}
	}
	return table{{"Last change:", fmt.Sprintf("update (%s)", c.Stage)}}
}

func writeSection(w io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s:\n%s\n", title, indented(strings.Join(items, "\n")))
	}
}

func componentTables(components []client.Component) (spouts, bolts table) {
	spouts.add("SPOUT", "EXECUTORS", "TASKS", "EMITTED", "ACKED", "FAILED", "TIMED_OUT", "PENDING", "RETRYING", "DEAD_LETTERED", "COMPLETE_LATENCY")
	bolts.add("BOLT", "EXECUTORS", "TASKS", "EXECUTED", "EMITTED", "ACKED", "FAILED", "HELD", "QUEUED", "INPUTS")
	for _, c := range components {
		if c.Spout {
			latency := ""
			if c.CompleteLatencyMS > 0 {
				latency = fmt.Sprintf("%.2fms", c.CompleteLatencyMS)
			}
			spouts.add(c.Name, c.Executors, c.Tasks, c.Emitted, c.Acked, c.Failed, c.TimedOut, c.Pending, c.Retrying, c.DeadLettered, latency)
		} else {
			bolts.add(c.Name, c.Executors, c.Tasks, c.Executed, c.Emitted, c.Acked, c.Failed, c.Held, c.Queued, inputs(c.Inputs))
		}
	}
	return spouts, bolts
}

// inputs spells subscriptions as in "split (fields: Text), parse/late (shuffle)".
func inputs(all []client.Input) string {
	var spelt []string
	for _, in := range all {
		source, grouping := in.Component, in.Grouping
		if in.Stream != "default" {
			source += "/" + in.Stream
		}
		if len(in.Fields) > 0 {
			grouping += ": " + strings.Join(in.Fields, ",")
		}
		spelt = append(spelt, fmt.Sprintf("%s (%s)", source, grouping))
	}
	return strings.Join(spelt, ", ")
}

func workerTable(workers []client.Worker) (rows table) {
	rows.add("WORKER", "NODE", "PORT", "PID", "STATE", "RESTARTS", "LAST_EXIT", "COMPONENTS")
	for _, w := range workers {
		state, exit := string(w.State), ""
		if len(w.MissingPeers) > 0 {
			state += fmt.Sprintf(", cut off from %v", w.MissingPeers)
		}
		if w.LastExit != nil {
			exit = w.LastExit.Reason
		}
		rows.add(w.Index, w.Node, unlessZero(w.Port), unlessZero(w.PID), state, w.Restarts, exit, strings.Join(w.Components, ","))
	}
	return rows
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
