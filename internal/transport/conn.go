package transport

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"

	"github.com/stormcell-io/stormcell/internal/frame"
)

const (
	// Credit bounds what is in flight, so HTTP/2's own flow control need only stay out of the way.
	windowBytes = 16 << 20
	writeBytes  = 256 << 10
)

// ServerOptions returns the settings that a server needs to serve [Mesh.Exchange].
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(newRawCodec()), experimental.BufferPool(frame.Pool), grpc.MaxRecvMsgSize(frame.MaxMessage),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		// TLS has a read buffer already.
		grpc.WriteBufferSize(writeBytes), grpc.ReadBufferSize(0),
	}
}

func dialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newRawCodec()), grpc.MaxCallRecvMsgSize(frame.MaxMessage)),
		experimental.WithBufferPool(frame.Pool), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithWriteBufferSize(writeBytes), grpc.WithReadBufferSize(0),
	}
}

// rawCodec passes frames through as they are, and leaves other messages to protobuf.
type rawCodec struct{ encoding.CodecV2 }

func newRawCodec() rawCodec { return rawCodec{encoding.GetCodecV2(proto.Name)} }

func (c rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	if frames, ok := v.(mem.BufferSlice); ok {
		return frames, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	if frames, ok := v.(*mem.Buffer); ok {
		*frames = data.MaterializeToBuffer(frame.Pool)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

// conn is a runtime.Conn over either end of a gRPC stream.
type conn struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	close func()
}

func (c conn) Send(frames mem.BufferSlice) error { return c.stream.SendMsg(frames) }

func (c conn) Recv() (frames mem.Buffer, err error) {
	err = c.stream.RecvMsg(&frames)
	return frames, err
}

func (c conn) Close() { c.close() }
