package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stormcell-io/stormcell/internal/pki"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Join trades a token for credentials under that name, and stores them in dir. The token's secret is sent only to a
// nimbus of the cluster that the token pins. Only an UNAVAILABLE error is worth another try.
func Join(ctx context.Context, seeds []string, token, name string, kind pb.TokenKind, dir string) (*pki.Credentials, error) {
	parsed, err := pki.ParseToken(token)
	if err != nil {
		return nil, err
	}
	if err := pki.CheckName(name); err != nil {
		return nil, err
	}
	leader := DialLeader(seeds, parsed.JoinTLS())
	defer leader.Close()
	return pki.Enroll(ctx, dir, func(ctx context.Context, publicKey []byte) ([]byte, []byte, error) {
		req := &pb.JoinRequest{Token: parsed.String(), Name: name, PublicKey: publicKey, Kind: kind}
		cert, err := pb.NewAccessServiceClient(leader).Join(ctx, req)
		// gRPC keeps only the text of a handshake's error.
		if err != nil && strings.Contains(err.Error(), pki.ErrForeignToken.Error()) {
			err = status.Error(codes.Unauthenticated, pki.ErrForeignToken.Error())
		}
		if err != nil {
			return nil, nil, joinError{status.Convert(err)}
		}
		return cert.GetCertificate(), cert.GetAuthority(), nil
	})
}

// Renewer returns the signer with which a supervisor or an operator renews its own credentials.
func Renewer(nimbus grpc.ClientConnInterface) pki.Signer {
	return func(ctx context.Context, publicKey []byte) ([]byte, []byte, error) {
		cert, err := pb.NewAccessServiceClient(nimbus).Renew(ctx, &pb.RenewRequest{PublicKey: publicKey})
		return cert.GetCertificate(), cert.GetAuthority(), err
	}
}

// joinError reads as a sentence, and keeps its code for [status.Code].
type joinError struct{ status *status.Status }

func (e joinError) GRPCStatus() *status.Status { return e.status }

func (e joinError) Error() string {
	const remedy = "stormctl token create"
	message := e.status.Message()
	refused := e.status.Code() == codes.Unauthenticated || e.status.Code() == codes.PermissionDenied
	if refused && !strings.Contains(message, remedy) {
		return message + ": make a new token with `" + remedy + "`"
	}
	return message
}
