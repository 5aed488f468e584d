package clusterstore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
	"github.com/stormcell-io/stormcell/storm/store"
)

// pieceBytes leaves a message, with its other fields, within gRPC's pooled buffers of 1 MiB.
const pieceBytes = 1<<20 - 1<<10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends the checksum of a chunk, which starts at zero, with more of its data.
func Checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }

// Send streams a chunk for [Receive].
func Send(stream interface{ Send(*pb.ChunkPiece) error }, data []byte) error {
	size := uint64(len(data))
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := stream.Send(&pb.ChunkPiece{Size: size, Data: piece}); err != nil {
			return err
		}
		size = 0
	}
	return nil
}

// Receive reads a chunk to the end of its stream.
func Receive(stream interface {
	Recv() (*pb.ChunkPiece, error)
}) ([]byte, error) {
	var data []byte
	for {
		piece, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, err
		case max(piece.GetSize(), uint64(len(data)+len(piece.GetData()))) > store.MaxChunkBytes:
			return nil, fmt.Errorf("nimbus sent a chunk of more than %d bytes", store.MaxChunkBytes)
		case data == nil:
			data = make([]byte, 0, piece.GetSize())
		}
		data = append(data, piece.GetData()...)
	}
}
