package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stormcell-io/stormcell/client"
)

func (a *app) activateCommand() *cobra.Command {
	return a.switchCommand("activate NAME", "Let a topology's spouts run", "Activated", (*client.Client).Activate)
}

func (a *app) deactivateCommand() *cobra.Command {
	return a.switchCommand("deactivate NAME", "Pause a topology's spouts", "Deactivated", (*client.Client).Deactivate)
}

func (a *app) switchCommand(use, short, done string, do func(*client.Client, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			if err := do(c, ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "%s topology: %s\n", done, args[0])
			return nil
		}),
	}
}

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait until a topology has used up its bounded input",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			t, err := c.Wait(ctx, args[0])
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("topology %q has not finished within %v: see how far it is with `stormctl describe`", args[0], timeout)
			} else if err != nil {
				return err
			}
			return a.show(t, func(w io.Writer) { fmt.Fprintf(w, "Topology %s has finished\n", t.Name) })
		}),
	}
	timeFlag(cmd, &timeout, "timeout", "fail after this `time` (default: no limit)")
	return a.outputFlag(cmd)
}

func (a *app) killCommand() *cobra.Command {
	var opts client.KillOptions
	var carryOn bool
	cmd := &cobra.Command{
		Use:   "kill NAME...",
		Short: "Let topologies drain, and remove them",
		Args:  operands,
		RunE: a.remote(func(ctx context.Context, c *client.Client, names []string) error {
			failed := 0
			for _, name := range names {
				left, err := c.Kill(ctx, name, opts)
				switch {
				case err == nil:
					fmt.Fprintf(a.stdout, "Killed topology: %s\n", name)
					writeLeftovers(a.stdout, left)
				case carryOn && ctx.Err() == nil:
					a.complain(err)
					failed++
				default:
					return err
				}
			}
			if failed > 0 {
				return fmt.Errorf("%d of %d could not be killed", failed, len(names))
			}
			return nil
		}),
	}
	waitFlag(cmd, &opts.Wait)
	cmd.Flags().BoolVarP(&carryOn, "ignore-errors", "i", false, "go on to the next name after a failure, and fail at the end")
	cmd.Flags().BoolVar(&opts.NoWait, "no-wait", false, "return once nimbus has recorded the request")
	return cmd
}

func (a *app) rebalanceCommand() *cobra.Command {
	opts := client.RebalanceOptions{Executors: map[string]int{}}
	cmd := &cobra.Command{
		Use:     "rebalance NAME",
		Short:   "Change a topology's workers or executors, or spread it afresh",
		Example: "  stormctl rebalance wc -n 2 -e count=5",
		Args:    operands,
		PreRunE: func(*cobra.Command, []string) error {
			if keys := a.topologySettings().Keys(); len(keys) > 0 {
				return fmt.Errorf("rebalance cannot change the setting %s: use -n or -e, or `stormctl update`", keys[0])
			}
			return nil
		},
		RunE: a.remote(func(ctx context.Context, c *client.Client, args []string) error {
			t, left, err := c.Rebalance(ctx, args[0], opts)
			writeLeftovers(a.stdout, left)
			if err != nil {
				return err
			}
			if opts.NoWait {
				fmt.Fprintf(a.stdout, "Topology %s is rebalancing\n", t.Name)
				return nil
			}
			a.note(t.Problems)
			fmt.Fprintf(a.stdout, "Rebalanced topology: %s, %s on %s\n", t.Name, t.Status, count(t.NumWorkers, "worker"))
			return nil
		}),
	}
	waitFlag(cmd, &opts.Wait)
	cmd.Flags().FuncP("num-workers", "n", "the new `number` of workers", func(text string) (err error) {
		opts.Workers, err = parseCount(text)
		return err
	})
	cmd.Flags().FuncP("executor", "e", "a component's new number of executors, as `component=N`; repeatable", func(text string) (err error) {
		i := strings.LastIndexByte(text, '=') // A component's name may hold one too.
		if i < 1 {
			return errors.New("write it as component=N")
		}
		opts.Executors[text[:i]], err = parseCount(text[i+1:])
		return err
	})
	cmd.Flags().BoolVar(&opts.NoWait, "no-wait", false, "return once nimbus has recorded the request")
	timeFlag(cmd, &opts.StartTimeout, "timeout", "`time` that the new workers may take to start (default 2m)")
	return cmd
}

func writeLeftovers(w io.Writer, left client.Leftovers) {
	if len(left) == 0 {
		return
	}
	rows := table{{"COMPONENT", "PENDING", "RETRYING", "HELD", "QUEUED"}}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		rows.add(name, left[name].Pending, left[name].Retrying, left[name].Held, left[name].Queued)
	}
	var text strings.Builder
	rows.write(&text)
	fmt.Fprintf(w, "The wait ran out with work in flight:\n%s\n", indented(text.String()))
}
