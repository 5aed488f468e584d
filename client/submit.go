package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/config"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// SubmitOptions adjust [Client.Submit].
type SubmitOptions struct {
	// Name is the topology's name. Empty means that of the program's folder or file.
	Name string
	// Config beats the settings that the program makes. A value is anything that JSON can hold, or a time.Duration.
	Config map[string]any
	// Files are put into each worker's working directory, under their base names.
	Files []string
	// Inactive starts the workers, but not the spouts.
	Inactive bool
	// Queue accepts a topology for which there is no room now. It then has no workers until there is.
	Queue bool
	// NoWait returns as soon as nimbus has accepted the topology.
	NoWait bool
	// Platform is the GOOS/GOARCH to build a package for. Empty means that of most slots.
	Platform string
	// DescribeTimeout is how long the program may take to build its graph. Zero means 30 seconds.
	DescribeTimeout time.Duration
	// StartTimeout is how long the workers may take to run. Zero means two minutes.
	StartTimeout time.Duration
	// Progress hears of each step, on the goroutine that called Submit.
	Progress func(Progress)
}

// Step is a part of a submission that may take a while.
type Step string

// The steps, in order.
const (
	Building  Step = "building"
	Uploading Step = "uploading"
	Starting  Step = "starting"
)

// Progress reports that a step has begun, or how far an upload is.
type Progress struct {
	Step Step
	// Name is that of the package, file or topology.
	Name string
	// Done and Total are an upload's bytes.
	Done, Total int64
}

// Submission is a topology that nimbus has accepted.
type Submission struct {
	Summary
	// Notes name the settings that have no effect, and say why the topology is not placed as asked.
	Notes []string `json:"notes"`
}

// Submit starts a topology and returns once all its workers run. program is a Go package's folder or import path, which
// is built for the nodes' platform, or a built binary. The program is run here once, to describe its graph.
//
// A topology whose workers cannot start is removed again, and the error is [ErrNotRunning]. If ctx ends while they are
// starting, the topology stays.
func (c *Client) Submit(ctx context.Context, program string, opts SubmitOptions) (*Submission, error) {
	if os.Getenv(pb.DescribeEnv) != "" {
		return nil, failf(ErrInvalid, "this program was asked for its graph, and submitted a topology instead: call storm.Main first")
	}
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}
	dir, err := os.MkdirTemp("", "stormcell-submit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	req, artifacts, err := c.prepare(ctx, program, dir, opts)
	if err != nil {
		return nil, err
	}
	summary, err := c.deliver(ctx, req, artifacts, opts.Progress)
	if err != nil {
		return nil, err
	}

	s := &Submission{Summary: summary, Notes: append([]string{}, config.Ignored(req.GetConfig())...)}
	var t *Topology
	switch {
	case opts.NoWait:
		return s, nil
	case opts.Queue && s.NumWorkers == 0:
		t, err = c.Describe(ctx, s.Name)
	default:
		opts.Progress(Progress{Step: Starting, Name: s.Name})
		t, err = c.awaitRunning(ctx, summary, opts.StartTimeout)
	}
	switch {
	case errors.Is(err, ErrNotRunning):
		if _, killErr := c.Kill(ctx, s.Name, KillOptions{Wait: new(time.Duration)}); killErr != nil && !errors.Is(killErr, ErrNotFound) {
			return nil, fmt.Errorf("%w\nIt could not be removed, so kill it: %w", err, killErr)
		}
		return nil, fmt.Errorf("%w\nIt has been removed: fix the cause and submit it again", err)
	case errors.Is(err, ErrWrongStatus):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("topology %q is submitted, but the wait for its workers ended: %w", s.Name, err)
	}
	s.Summary, s.Notes = t.Summary, append(s.Notes, t.Problems...)
	return s, nil
}

// prepare does all that can be done without changing the cluster, the quick checks first.
func (c *Client) prepare(ctx context.Context, arg, dir string, opts SubmitOptions) (*pb.SubmitRequest, []*artifact, error) {
	p, err := findProgram(arg)
	if err != nil {
		return nil, nil, err
	}
	overrides, err := toValues(opts.Config)
	if err != nil {
		return nil, nil, err
	}
	if _, err := config.ParseTopology(overrides); err != nil {
		return nil, nil, failf(ErrInvalid, "%w", err)
	}
	files, err := findFiles(opts.Files)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := c.nimbus.GetCluster(ctx, &pb.GetClusterRequest{})
	if err != nil {
		return nil, nil, fromRPC(err)
	}
	if cluster.GetProtocol() != pb.Protocol {
		return nil, nil, failf(ErrProtocol, "nimbus speaks protocol %d and this client speaks %d: use the cluster's version of stormctl", cluster.GetProtocol(), pb.Protocol)
	}
	bin, err := p.binaries(ctx, cmp.Or(opts.Platform, commonestPlatform(cluster.GetNodes())), dir, opts.Progress)
	if err != nil {
		return nil, nil, err
	}
	if opts.Platform != "" && opts.Platform != bin.platform {
		return nil, nil, failf(ErrInvalid, "%s is already built, for %s: submit its package to have it built for %s", p.label, bin.platform, opts.Platform)
	}
	executable, err := newArtifact(bin.shipped, p.name)
	if err != nil {
		return nil, nil, err
	}

	artifacts := append([]*artifact{executable}, files...)
	hashed := make(chan error, 1)
	go func() { hashed <- hashAll(artifacts) }()
	name := cmp.Or(opts.Name, p.name)
	described, err := p.describe(ctx, bin.native, dir, &pb.DescribeRequest{
		Name: name, Defaults: cluster.GetTopologyDefaults(), Overrides: overrides,
		Files: convertAll(files, func(a *artifact) string { return a.name }),
	}, cmp.Or(opts.DescribeTimeout, defaultDescribeTimeout))
	if err := cmp.Or(err, <-hashed); err != nil {
		return nil, nil, err
	}

	req := &pb.SubmitRequest{
		Name: name, Graph: described.GetGraph(), Config: described.GetConfig(), Inactive: opts.Inactive, Queue: opts.Queue, RequestId: rand.Text(),
		Program: &pb.Program{Digest: executable.digest, Platform: bin.platform, Protocol: described.GetProtocol(), Files: map[string]string{}},
	}
	for _, file := range files {
		req.Program.Files[file.name] = file.digest
	}
	return req, artifacts, nil
}

// deliver has nimbus check the request, uploads what it lacks, and submits.
func (c *Client) deliver(ctx context.Context, req *pb.SubmitRequest, artifacts []*artifact, report func(Progress)) (Summary, error) {
	dryRun := proto.CloneOf(req)
	dryRun.DryRun = true
	if _, err := c.nimbus.Submit(ctx, dryRun); err != nil {
		if err = fromRPC(err); errors.Is(err, ErrExists) && c.heal(ctx, req.GetName(), artifacts, report) {
			err = fmt.Errorf("%w; the files that the cluster lacked have been uploaded for it", err)
		}
		return Summary{}, err
	}
	// A new leader may lack the blobs. The request's id makes it safe to repeat.
	for attempts := 1; ; attempts++ {
		var summary *pb.TopologySummary
		_, err := c.uploadMissing(ctx, artifacts, report)
		if err == nil {
			summary, err = c.nimbus.Submit(ctx, req)
			err = fromRPC(err)
		}
		if err == nil {
			return summaryOf(summary), nil
		}
		if attempts == 3 || !errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrWrongStatus) {
			return Summary{}, err
		}
	}
}

// heal uploads the artifacts if the topology of that name is in trouble, which may be that every copy of them is lost.
func (c *Client) heal(ctx context.Context, name string, artifacts []*artifact, report func(Progress)) bool {
	if t, err := c.Describe(ctx, name); err != nil || len(t.Problems) == 0 {
		return false
	}
	n, err := c.uploadMissing(ctx, artifacts, report)
	return err == nil && n > 0
}
