package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stormcell-io/stormcell/client"
)

func (a *app) listCommand() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "list",
		Short: "List the topologies",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := c.List(ctx)
			if err != nil {
				return err
			}
			return a.show(all, func(w io.Writer) { writeList(w, all) })
		}),
	})
}

// writeList keeps to Storm's layout, which scripts depend on.
func writeList(w io.Writer, all []client.Summary) {
	if len(all) == 0 {
		fmt.Fprintln(w, "No topologies running.")
		return
	}
	const row = "%-20v %-10v %-10v %-12v %-12v %-20v %-20v\n"
	fmt.Fprintf(w, row, "Topology_name", "Status", "Num_tasks", "Num_workers", "Uptime_secs", "Topology_Id", "Owner")
	fmt.Fprintln(w, strings.Repeat("-", 88))
	for _, s := range all {
		fmt.Fprintf(w, row, oneLine(s.Name), s.Status, s.NumTasks, s.NumWorkers, s.UptimeSecs, oneLine(s.ID), oneLine(s.Owner))
	}
}
