package nimbus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// secure puts blobs on this nimbus and on every other live one. It waits that long for the others, and fails if
// there are then fewer than minCopies.
func (k *keeper) secure(ctx context.Context, digests []string, minCopies int, wait time.Duration) error {
	for _, digest := range digests {
		if err := k.obtain(ctx, digest); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wait, errors.New("it took longer than topology.max.replication.wait.time.sec"))
	defer cancel()
	others := k.peers.others()
	errs := make([]error, len(others))
	var asking sync.WaitGroup
	for i, address := range others {
		asking.Go(func() {
			errs[i] = k.peers.call(ctx, address, func(ctx context.Context, conn grpc.ClientConnInterface) error {
				_, err := pb.NewReplicaServiceClient(conn).Replicate(ctx, &pb.ReplicateRequest{Digests: digests}, grpc.WaitForReady(true))
				return err
			})
		})
	}
	asking.Wait()

	var failures []string
	for i, err := range errs {
		if err != nil {
			k.log.Warn("a nimbus did not take its copy of a program", "nimbus", others[i], "error", err)
			failures = append(failures, fmt.Sprintf(" (%s: %s)", others[i], status.Convert(err).Message()))
		}
	}
	if copies := 1 + len(others) - len(failures); copies < minCopies {
		return fmt.Errorf("topology.min.replication.count is %d, and only %d of the nimbuses took a copy%s: start another nimbus or lower the count",
			minCopies, copies, strings.Join(failures, ""))
	}
	return nil
}

// blobService is what every nimbus serves, leading or not.
type blobService struct {
	pb.UnimplementedBlobServiceServer
	pb.UnimplementedReplicaServiceServer
	*keeper
}

func (b blobService) Replicate(ctx context.Context, req *pb.ReplicateRequest) (*pb.ReplicateResponse, error) {
	if err := checkDigests(req.GetDigests()); err != nil {
		return nil, err
	}
	for _, digest := range req.GetDigests() {
		if b.sound(digest) {
			continue
		}
		if err := b.obtain(ctx, digest); err != nil {
			return nil, status.Error(codes.NotFound, err.Error())
		}
	}
	return &pb.ReplicateResponse{}, nil
}

func (b blobService) Download(req *pb.DownloadRequest, stream pb.BlobService_DownloadServer) error {
	caller, err := pki.Caller(stream.Context())
	if err != nil {
		return err
	}
	if err := checkDigests([]string{req.GetDigest()}); err != nil {
		return err
	}
	// A nimbus asks each of its peers itself; fetching on its behalf would go round in a circle.
	if caller.Role != pki.Nimbus {
		if err := b.obtain(stream.Context(), req.GetDigest()); err != nil {
			return status.Error(codes.NotFound, err.Error())
		}
	}
	return b.Serve(req.GetDigest(), stream)
}
