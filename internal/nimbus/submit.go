package nimbus

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/blob"
	"github.com/stormcell-io/stormcell/internal/cluster"
	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func (o operatorService) Submit(ctx context.Context, req *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	owner, err := pki.Caller(ctx)
	if err != nil {
		return nil, err
	}
	name := req.GetName()
	unlock, err := o.names.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	admitted, err := ask(ctx, o.Nimbus, func(s *cluster.State, now time.Time) (cluster.Admission, error) {
		return s.Admit(req, owner.Name, now)
	})
	if err != nil || admitted.Repeated {
		return &pb.SubmitResponse{Summary: admitted.Summary}, err
	}
	resp, err := o.survey(ctx, name, admitted.Reader, req.GetFresh())
	if err != nil {
		return nil, stateStatus(err, "cannot submit topology %q", name)
	}
	if resp.Summary = admitted.Summary; req.GetDryRun() {
		return resp, nil
	}
	if err := o.secure(ctx, "submit", req, admitted); err != nil {
		return nil, err
	}
	where := admitted.Reader.Store
	if req.GetFresh() && where != nil {
		if resp.SetAside, err = o.startFresh(ctx, name, where); err != nil {
			return nil, stateStatus(err, "cannot submit topology %q afresh", name)
		}
	}
	resp.Summary, err = ask(ctx, o.Nimbus, func(s *cluster.State, now time.Time) (*pb.TopologySummary, error) {
		return s.Submit(req, owner.Name, now)
	})
	// After UNAVAILABLE the topology may have been stored, and be running on the fresh state.
	if err != nil && resp.GetSetAside() != "" && status.Code(err) != codes.Unavailable {
		o.putBack(ctx, name, where, resp.GetSetAside())
	}
	return resp, err
}

// secure replicates the blobs of a request that has been admitted. verb is what it asks for.
func (n *Nimbus) secure(ctx context.Context, verb string, req *pb.SubmitRequest, a cluster.Admission) error {
	if err := n.blobs.secure(ctx, cluster.Digests(req.GetProgram()), a.Settings.MinReplication, a.Settings.ReplicationWait); err != nil {
		return status.Errorf(codes.FailedPrecondition, "cannot %s topology %q: %v", verb, req.GetName(), err)
	}
	return nil
}

func (o operatorService) MissingBlobs(_ context.Context, req *pb.MissingBlobsRequest) (*pb.MissingBlobsResponse, error) {
	if err := checkDigests(req.GetDigests()); err != nil {
		return nil, err
	}
	missing := new(pb.MissingBlobsResponse)
	for _, digest := range req.GetDigests() {
		if !o.blobs.sound(digest) {
			missing.Digests = append(missing.Digests, digest)
		}
	}
	return missing, nil
}

func checkDigests(digests []string) error {
	if len(digests) > cluster.MaxFiles+1 {
		return status.Errorf(codes.InvalidArgument, "there are %d blobs, and a topology has a program and at most %d files: ship an archive", len(digests), cluster.MaxFiles)
	}
	for _, digest := range digests {
		if err := blob.CheckDigest(digest); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
	return nil
}

func (o operatorService) Upload(stream pb.NimbusService_UploadServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "the upload is empty: begin it with a digest and a size")
	} else if err != nil {
		return err
	}
	digest := first.GetDigest()
	if err := checkDigests([]string{digest}); err != nil {
		return err
	}
	if first.GetSize() > blob.MaxBytes {
		return status.Errorf(codes.InvalidArgument, "cannot take an upload of %d bytes: %v", first.GetSize(), blob.ErrTooLarge)
	}
	u := &upload{stream: stream, rest: first.GetData(), due: first.GetSize()}
	switch err := o.blobs.Put(digest, u); {
	case u.err != nil:
		return u.err
	case errors.Is(err, blob.ErrCorrupt):
		return status.Errorf(codes.InvalidArgument, "%v: the file may have changed meanwhile; upload it again", err)
	case err != nil:
		return status.Errorf(codes.Internal, "nimbus cannot store the upload: %v", err)
	}
	o.blobs.found(digest)
	return stream.SendAndClose(&pb.UploadResponse{})
}

// upload reads a stream as one run of bytes, which must have the size that was announced.
type upload struct {
	stream pb.NimbusService_UploadServer
	rest   []byte
	due    uint64
	err    error // the client's fault, as against the disk's
}

func (u *upload) Read(p []byte) (int, error) {
	for len(u.rest) == 0 {
		req, err := u.stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && u.due == 0:
			return 0, io.EOF
		case errors.Is(err, io.EOF):
			u.err = status.Errorf(codes.InvalidArgument, "the upload ended %d bytes short of its size: upload it again", u.due)
			return 0, u.err
		case err != nil:
			u.err = err
			return 0, u.err
		}
		u.rest = req.GetData()
	}
	if uint64(len(u.rest)) > u.due {
		u.err = status.Error(codes.InvalidArgument, "the upload is longer than its size: the file may have changed meanwhile; upload it again")
		return 0, u.err
	}
	n := copy(p, u.rest)
	u.rest, u.due = u.rest[n:], u.due-uint64(n)
	return n, nil
}
