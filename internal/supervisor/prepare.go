package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// layOut puts a worker's program, files and credentials in its folder. It needs nimbus only for what is missing or damaged.
func (s *Supervisor) layOut(ctx context.Context, j *job, suspect bool) error {
	if j.invalid != nil {
		return j.invalid
	}
	if err := os.MkdirAll(s.home.worker(j.placement, workName), 0o700); err != nil {
		return err
	}
	filesErr := make(chan error, 1)
	go func() { filesErr <- s.placeFiles(ctx, j, suspect) }()
	_, err := s.workerCredentials(ctx, j.placement)
	return errors.Join(<-filesErr, err)
}

func (s *Supervisor) placeFiles(ctx context.Context, j *job, suspect bool) error {
	program := j.topology.GetProgram()
	err := s.cache.use(ctx, program.GetDigest(), suspect, func(cached string) error {
		return replace(s.home.worker(j.placement, programName), cached, linkFile)
	})
	if err != nil {
		return fmt.Errorf("fetching the program: %w", err)
	}
	// Shipped files are copies, so that a worker that writes to one harms neither the cache nor its neighbours.
	for name, digest := range program.GetFiles() {
		err := s.cache.use(ctx, digest, suspect, func(cached string) error {
			return replace(filepath.Join(s.home.worker(j.placement, workName), name), cached, copyFile)
		})
		if err != nil {
			return fmt.Errorf("fetching the file %q: %w", name, err)
		}
	}
	return nil
}

// replace removes what is at path first, so that nothing is written through a link that a worker left there.
func replace(path, source string, create func(source, path string) error) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return create(source, path)
}

// linkFile copies where the file system has no hard links.
func linkFile(source, path string) error {
	if os.Link(source, path) == nil {
		return nil
	}
	return copyFile(source, path)
}

func copyFile(source, path string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	return writeFrom(from, path, 0o700)
}

func writeFrom(r io.Reader, path string, perm fs.FileMode) error {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, r)
	return errors.Join(err, to.Close())
}

func (s *Supervisor) workerCredentials(ctx context.Context, p placement) (*pki.Credentials, error) {
	dir := s.home.worker(p, credentialsName)
	if creds, err := pki.Open(dir); err == nil && creds.Pin() == s.creds.Pin() && time.Now().Before(creds.Expires()) {
		return creds, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	creds, err := pki.Enroll(ctx, dir, s.workerSigner(p))
	if err != nil {
		return nil, fmt.Errorf("getting the worker's certificate: %s", status.Convert(err).Message())
	}
	return creds, nil
}

func (s *Supervisor) workerSigner(p placement) pki.Signer {
	return func(ctx context.Context, publicKey []byte) ([]byte, []byte, error) {
		signed, err := pb.NewNodeServiceClient(s.nimbus).SignWorker(ctx, &pb.SignWorkerRequest{Id: p.id(), PublicKey: publicKey})
		return signed.GetCertificate(), s.creds.AuthorityPEM(), err
	}
}

// keepCertified renews a worker's credentials until ctx ends. Those of an adopted worker may have to be made anew.
func (s *Supervisor) keepCertified(ctx context.Context, p placement) {
	for failures := 0; sleep(ctx, backoff(failures, maxFetchBackoff)); failures++ {
		if creds, err := s.workerCredentials(ctx, p); err == nil {
			creds.KeepFresh(ctx, s.workerSigner(p), s.log)
		}
	}
}
