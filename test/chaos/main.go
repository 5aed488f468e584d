// Chaos runs a seeded schedule of faults against a cluster of real processes, and checks that no record is lost.
//
//	go run ./test/chaos [-faults N] [-seed S] [-only PATTERN] [-plant]
//
// As root, each daemon has a network namespace of its own, and the faults include partitions. Otherwise all run on
// loopback. A run that fails keeps its logs, and says where.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	module = "github.com/stormcell-io/stormcell/"
	// folderEnv hands the run's folder, with the programs built, to this program's second life inside its namespace.
	folderEnv = "STORMCELL_CHAOS_FOLDER"
)

var (
	count        = flag.Int("faults", 30, "number of faults; each kind comes once before any comes twice")
	seed         = flag.Uint64("seed", 1, "seed of the schedule")
	only         = flag.String("only", "", "use only the faults whose names match this `regexp`")
	workloadName = flag.String("workload", "numbered", "`name` of the workload")
	plant        = flag.Bool("plant", false, "plant a bug in the workload, so that the run must fail")
	loopback     = flag.Bool("loopback", false, "use no namespaces, even as root")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a closed pipe must not cut the clean-up short
	err := chaos(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
	fmt.Println("PASS")
}

func chaos(ctx context.Context) (err error) {
	newWorkload := workloads[*workloadName]
	if newWorkload == nil {
		return fmt.Errorf("there is no workload %q: choose from %v", *workloadName, slices.Sorted(maps.Keys(workloads)))
	}
	if *count < 1 || flag.NArg() > 0 {
		return errors.New("give -faults a number from 1, and no arguments but flags")
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}

	dir, isolated := os.LookupEnv(folderEnv)
	if !isolated {
		if dir, err = makeFolder(); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nthe seed was %d, and the logs are in %s", err, *seed, dir)
		} else {
			err = os.RemoveAll(dir)
		}
	}()
	w := newWorkload(filepath.Join(dir, "workload"), *plant)
	if !isolated {
		if err := build(ctx, dir, w); err != nil {
			return err
		}
		if !*loopback {
			why := canIsolate()
			if why == nil {
				return isolate(folderEnv + "=" + dir)
			}
			fmt.Printf("on loopback, with no partitions: %v\n", why)
		}
	}

	kinds := slices.DeleteFunc(slices.Concat(commonFaults, w.faults()), func(f fault) bool {
		return f.partition && !isolated || !pattern.MatchString(f.name)
	})
	if len(kinds) == 0 {
		return fmt.Errorf("no fault that can run here matches %q", *only)
	}
	network, err := newNetwork(isolated)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(*seed, 0))
	return oversee(ctx, &run{&cluster{dir: dir, network: network}, w}, schedule(kinds, *count, rng), rng)
}

// makeFolder returns the folder's true name, which is how supervisors name it to their workers.
func makeFolder() (string, error) {
	dir, err := os.MkdirTemp("", "stormcell-chaos-")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(dir, "workload"), 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func build(ctx context.Context, dir string, w workload) error {
	pkg, _ := w.program()
	return execute(exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "bin")+"/",
		module+"cmd/nimbus", module+"cmd/supervisor", module+"test/chaos/etcd", module+pkg))
}

// oversee starts the cluster, plays the faults and leaves nothing running, whatever happens.
func oversee(ctx context.Context, r *run, faults []fault, rng *rand.Rand) (err error) {
	defer func() {
		closeErr := r.close(context.WithoutCancel(ctx))
		if closeErr == nil {
			fmt.Println("no process or namespace is left")
		}
		err = errors.Join(err, closeErr)
	}()
	if err := r.start(ctx); err != nil {
		return err
	}
	group, watched := errgroup.WithContext(ctx)
	playing, played := context.WithCancel(watched)
	group.Go(func() error { return r.watchForDoubles(playing) })
	group.Go(func() error {
		defer played()
		return r.play(playing, faults, rng)
	})
	return group.Wait()
}
