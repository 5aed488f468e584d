package blob

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func TestOnlyWholeSoundBlobsAreStored(t *testing.T) {
	dir := t.TempDir()
	s := must(Open(dir))
	for want, r := range map[error]io.Reader{
		ErrCorrupt:       strings.NewReader("abd"),
		io.ErrClosedPipe: io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrClosedPipe)),
	} {
		if err := s.Put(abc, r); !errors.Is(err, want) || len(must(os.ReadDir(s.dir))) > 0 {
			t.Errorf("Put gave %v, want %v and no file", err, want)
		}
	}
	check(s.Put(abc, strings.NewReader("abc")))
	check(os.Chtimes(s.Path(abc), time.Time{}, time.Unix(1, 0)))
	check(s.Touch(abc))
	check(os.WriteFile(filepath.Join(s.dir, ".partial-1"), nil, 0o600))
	s = must(Open(dir))
	if list := must(s.List()); len(must(os.ReadDir(s.dir))) != 1 || list[0].Digest != abc || list[0].Size != 3 || time.Since(list[0].Time) > time.Hour {
		t.Errorf("the store holds %v", list)
	}
	check(s.Verify(abc))
	check(s.Remove(abc))
	if err := s.Verify(abc); !errors.Is(err, fs.ErrNotExist) || s.Has(abc) {
		t.Errorf("after Remove: %v", err)
	}
}

func TestOnlyDigestsNameFiles(t *testing.T) {
	s := must(Open(t.TempDir()))
	for _, name := range []string{"", "..", strings.ToUpper(abc), abc[1:], abc[:30] + "/../" + abc[34:]} {
		if _, err := s.Open(name); err == nil || s.Has(name) || s.Put(name, strings.NewReader("abc")) == nil || s.Remove(name) == nil || s.Touch(name) == nil {
			t.Errorf("%q was taken for a digest", name)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestSizeIsLimited(t *testing.T) {
	if _, _, err := Digest(endless{}); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
}

type server struct {
	pb.UnimplementedBlobServiceServer
	store *Store
}

func (s server) Download(req *pb.DownloadRequest, stream pb.BlobService_DownloadServer) error {
	return s.store.Serve(req.GetDigest(), stream)
}

func TestTransfer(t *testing.T) {
	from, to := must(Open(t.TempDir())), must(Open(t.TempDir()))
	listener, g := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	pb.RegisterBlobServiceServer(g, server{store: from})
	go g.Serve(listener) //nolint:errcheck // ends with Stop
	defer g.Stop()
	conn := must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer conn.Close()
	client := pb.NewBlobServiceClient(conn)

	for _, contents := range [][]byte{nil, bytes.Repeat([]byte("1234567"), ChunkBytes)} {
		digest, _, _ := Digest(bytes.NewReader(contents))
		check(from.Put(digest, bytes.NewReader(contents)))
		if err := to.Fetch(t.Context(), client, digest); err != nil || !bytes.Equal(must(os.ReadFile(to.Path(digest))), contents) {
			t.Errorf("fetching %d bytes: %v", len(contents), err)
		}
	}
	check(os.WriteFile(from.Path(abc), []byte("abd"), 0o600))
	for _, want := range []codes.Code{codes.DataLoss, codes.NotFound} {
		if err := to.Fetch(t.Context(), client, abc); status.Code(err) != want || to.Has(abc) {
			t.Errorf("fetching a damaged blob gave %v, want %v", err, want)
		}
	}
}
