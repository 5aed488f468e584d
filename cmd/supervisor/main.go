// Supervisor runs one node's workers, as nimbus assigns them. Stopping it leaves them running.
//
//	supervisor [--config FILE] [-c KEY=VALUE]... [--join TOKEN]
//	supervisor [--config FILE] [-c KEY=VALUE]... --stop-workers
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/stormcell-io/stormcell/internal/stormyaml"
	"github.com/stormcell-io/stormcell/internal/supervisor"
)

const tokenEnv = "STORMCELL_JOIN_TOKEN"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "supervisor:", err)
		os.Exit(1)
	}
}

func run() error {
	load := stormyaml.Flags(flag.CommandLine)
	token := flag.String("join", "", "join the cluster with this `token`, if the node has not yet (default $"+tokenEnv+")")
	stopWorkers := flag.Bool("stop-workers", false, "stop the workers that a stopped supervisor left on this node, and exit")
	flag.Parse()
	if flag.NArg() > 0 {
		// Not shown, since it may be a token.
		return errors.New("an argument is not a flag: give a token with --join and a file with --config")
	}
	cluster, err := load()
	if err != nil {
		return err
	}
	cluster.Supervisor.JoinToken = cmp.Or(*token, os.Getenv(tokenEnv), cluster.Supervisor.JoinToken)

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *stopWorkers {
		return supervisor.StopWorkers(ctx, cluster, log)
	}
	for _, note := range cluster.Notes {
		log.Warn(note)
	}
	s, err := supervisor.Start(ctx, cluster, log)
	if err != nil {
		return err
	}
	<-ctx.Done()
	stop() // a second signal ends the process at once
	log.Info("stopping; the workers keep running, and `supervisor --stop-workers` stops them")
	return s.Close()
}
