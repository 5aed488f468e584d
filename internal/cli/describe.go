package cli

import (
	"context"
	"fmt"
	"io"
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
	table{
		{"Topology:", fmt.Sprintf("%s (%s)", t.Name, t.ID)},
		{"Status:", t.Status},
		{"Owner:", t.Owner},
		{"Uptime:", since(t.Submitted)},
		{"Workers:", fmt.Sprintf("%d of %d requested", t.NumWorkers, t.RequestedWorkers)},
	}.write(w)
	spouts, bolts := componentTables(t.Components)
	for _, rows := range []table{spouts, bolts, workerTable(t.Workers)} {
		if len(rows) > 1 {
			fmt.Fprintln(w)
			rows.write(w)
		}
	}

	var halts, errs, exits []string
	for _, c := range t.Components {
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
	writeSection(w, "Newest errors", errs)
	writeSection(w, "Last exits", exits)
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
