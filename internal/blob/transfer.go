package blob

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// ChunkBytes is how much of a blob one message carries.
const ChunkBytes = 256 << 10

// Fetch downloads a blob into the store, in place of any copy that is there.
func (s *Store) Fetch(ctx context.Context, from pb.BlobServiceClient, digest string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := from.Download(ctx, &pb.DownloadRequest{Digest: digest})
	if err != nil {
		return err
	}
	return s.Put(digest, &download{stream: stream})
}

// download reads a stream of chunks as one run of bytes.
type download struct {
	stream pb.BlobService_DownloadClient
	rest   []byte
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		chunk, err := d.stream.Recv()
		if err != nil {
			return 0, err
		}
		d.rest = chunk.GetData()
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// Serve answers a call to Download. A blob that turns out to be damaged is removed, so that it counts as missing and
// can be replicated or uploaded again.
func (s *Store) Serve(digest string, stream pb.BlobService_DownloadServer) error {
	if err := CheckDigest(digest); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	f, err := s.Open(digest)
	if errors.Is(err, fs.ErrNotExist) {
		return status.Errorf(codes.NotFound, "blob %.12s is not here", digest)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	err = match(digest, io.TeeReader(f, chunkWriter{stream}))
	if errors.Is(err, ErrCorrupt) {
		return status.Error(codes.DataLoss, errors.Join(err, s.Remove(digest)).Error())
	}
	return err
}

type chunkWriter struct{ stream pb.BlobService_DownloadServer }

func (w chunkWriter) Write(p []byte) (int, error) {
	// gRPC may keep a message after Send returns, and a Writer may not keep p.
	if err := w.stream.Send(&pb.Chunk{Data: bytes.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), nil
}
