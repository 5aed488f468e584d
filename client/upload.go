package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/stormcell-io/stormcell/internal/blob"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// An artifact is a local file that goes to the cluster.
type artifact struct {
	path, name string
	size       int64
	digest     string
}

func newArtifact(path, name string) (*artifact, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, failf(ErrInvalid, "cannot ship a file: %w", err)
	case !info.Mode().IsRegular():
		return nil, failf(ErrInvalid, "cannot ship %s, which is not a regular file: name each file by itself", path)
	case info.Size() > blob.MaxBytes:
		return nil, failf(ErrInvalid, "cannot ship %s: %w: put it on the nodes by other means", path, blob.ErrTooLarge)
	}
	return &artifact{path: path, name: name}, nil
}

func findFiles(paths []string) ([]*artifact, error) {
	var files []*artifact
	byName := map[string]string{}
	for _, path := range paths {
		file, err := newArtifact(path, filepath.Base(path))
		if err != nil {
			return nil, err
		}
		if other, taken := byName[file.name]; taken {
			return nil, failf(ErrInvalid, "%s and %s would both be %s in a worker's folder: rename one", other, path, file.name)
		}
		files, byName[file.name] = append(files, file), path
	}
	return files, nil
}

func hashAll(artifacts []*artifact) error {
	for _, a := range artifacts {
		f, err := os.Open(a.path)
		if err == nil {
			a.digest, a.size, err = blob.Digest(f)
			f.Close()
		}
		if err != nil {
			return failf(ErrInvalid, "cannot ship %s: %w", a.name, err)
		}
	}
	return nil
}

// uploadMissing sends the artifacts that nimbus does not have, and returns how many those were.
func (c *Client) uploadMissing(ctx context.Context, artifacts []*artifact, report func(Progress)) (int, error) {
	reply, err := c.nimbus.MissingBlobs(ctx, &pb.MissingBlobsRequest{Digests: convertAll(artifacts, func(a *artifact) string { return a.digest })})
	if err != nil {
		return 0, fromRPC(err)
	}
	missing := slices.Compact(slices.Sorted(slices.Values(reply.GetDigests())))
	for _, digest := range missing {
		if i := slices.IndexFunc(artifacts, func(a *artifact) bool { return a.digest == digest }); i >= 0 {
			if err := c.upload(ctx, artifacts[i], report); err != nil {
				return 0, fmt.Errorf("uploading %s: %w", artifacts[i].name, fromRPC(err))
			}
		}
	}
	return len(missing), nil
}

func (c *Client) upload(ctx context.Context, a *artifact, report func(Progress)) error {
	f, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer f.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.nimbus.Upload(ctx)
	if err != nil {
		return err
	}
	message := &pb.UploadRequest{Digest: a.digest, Size: uint64(a.size)}
	progress := Progress{Step: Uploading, Name: a.name, Total: a.size}
	report(progress)
	for {
		message.Data = make([]byte, min(blob.ChunkBytes, a.size-progress.Done))
		if _, err := io.ReadFull(f, message.Data); err != nil {
			return fmt.Errorf("it changed while it was read (%w): submit again", err)
		}
		if err := stream.Send(message); errors.Is(err, io.EOF) {
			break // The reason comes with the reply.
		} else if err != nil {
			return err
		}
		if progress.Done += int64(len(message.Data)); progress.Done == a.size {
			break
		}
		report(progress)
		message = &pb.UploadRequest{}
	}
	if _, err := stream.CloseAndRecv(); err != nil {
		return err
	}
	if a.size > 0 {
		report(progress)
	}
	return nil
}
