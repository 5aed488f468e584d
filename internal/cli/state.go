package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/stormcell-io/stormcell/client"
)

func (a *app) stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "List, save, restore and remove topologies' state",
		RunE:  func(*cobra.Command, []string) error { return errors.New("state needs list, save, restore or rm") },
	}
	cmd.AddCommand(a.stateListCommand(), a.stateSaveCommand(), a.stateRestoreCommand(), a.stateRemoveCommand())
	return cmd
}

func (a *app) stateListCommand() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "list [NAME]",
		Short: "List the state and the snapshots that are kept under topologies' names",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			states, err := c.States(ctx, append(args, "")[0])
			if err != nil {
				return err
			}
			return a.show(states, func(w io.Writer) { writeStates(w, states) })
		}),
	})
}

func writeStates(w io.Writer, states []client.State) {
	if len(states) == 0 {
		fmt.Fprintln(w, "No state is kept.")
		return
	}
	rows := table{{"NAME", "STORE", "LIVE", "SNAPSHOT", "EPOCH", "AGE", "SIZE"}}
	var problems []string
	for _, s := range states {
		store, live := cmp.Or(s.Provider, "cluster"), "no"
		if s.Live {
			live = "yes"
		}
		for _, c := range append([]*client.Checkpoint{s.Current}, s.Snapshots...) {
			if c == nil {
				rows.add(s.Name, store, live, "(current)", "", "", "")
			} else {
				rows.add(s.Name, store, live, cmp.Or(c.Snapshot, "(current)"), c.Epoch, since(c.Committed), size(c.Bytes))
			}
		}
		if s.Problem != "" {
			problems = append(problems, s.Name+": "+s.Problem)
		}
	}
	rows.write(w)
	writeSection(w, "Problems", problems)
}

func (a *app) stateSaveCommand() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "save NAME SNAPSHOT",
		Short: "Keep a topology's last checkpoint as a snapshot",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			saved, err := c.SaveSnapshot(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.show(saved, func(w io.Writer) {
				fmt.Fprintf(w, "Saved snapshot %s of %s: %s\n", saved.Snapshot, args[0], spell(saved))
			})
		}),
	})
}

func (a *app) stateRestoreCommand() *cobra.Command {
	var opts client.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore NAME SNAPSHOT",
		Short: "Put a snapshot in the place of a topology's state, and restart the topology on it if it is alive",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			r, err := c.RestoreSnapshot(ctx, args[0], args[1], opts)
			if r == nil {
				return err
			}
			return errors.Join(err, a.show(r, func(w io.Writer) {
				next := "the next submit goes on from it"
				if r.Restarted {
					next = "its workers have been restarted on it"
				}
				fmt.Fprintf(w, "Restored snapshot %s of %s: %s\n", r.Snapshot, r.Name, next)
				writeSetAside(w, r.SetAside)
			}))
		}),
	}
	waitFlag(cmd, &opts.Wait)
	timeFlag(cmd, &opts.StartTimeout, "timeout", "`time` that the new workers may take to start (default 2m)")
	return a.outputFlag(cmd)
}

func (a *app) stateRemoveCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "rm NAME [SNAPSHOT]",
		Short: "Remove one snapshot, or all the state and snapshots under a name",
		Args: func(cmd *cobra.Command, args []string) error {
			if forget && len(args) > 1 {
				return errors.New("--forget is for all the state under a name: leave out the snapshot")
			}
			return operands(cmd, args)
		},
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) (err error) {
			removed := struct {
				Name     string `json:"name"`
				Snapshot string `json:"snapshot,omitempty"`
			}{Name: args[0]}
			done := "Removed the state and the snapshots"
			switch {
			case len(args) > 1: // even if it is empty, as from an unset variable
				removed.Snapshot, done = args[1], "Removed snapshot "+args[1]
				err = c.RemoveSnapshot(ctx, removed.Name, removed.Snapshot)
			case forget:
				done, err = "Forgot the store", c.ForgetState(ctx, removed.Name)
			default:
				err = c.RemoveState(ctx, removed.Name)
			}
			if err != nil {
				return err
			}
			return a.show(removed, func(w io.Writer) { fmt.Fprintf(w, "%s of %s\n", done, removed.Name) })
		}),
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "only have nimbus forget an outside store, and leave the state in it")
	return a.outputFlag(cmd)
}

// spell describes a checkpoint as in "epoch 12, 3s old, 1.5 MiB".
func spell(c *client.Checkpoint) string {
	return fmt.Sprintf("epoch %d, %v old, %s", c.Epoch, since(c.Committed), size(c.Bytes))
}

func writeSetAside(w io.Writer, snapshot string) {
	if snapshot != "" {
		fmt.Fprintf(w, "The state from before is kept as the snapshot %s\n", snapshot)
	}
}
