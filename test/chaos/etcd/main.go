// Command etcd runs one etcd member from a configuration file until it is killed, so that the chaos run needs nothing
// installed. Its transactions pass a gate.
package main

import (
	"context"
	"log"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/test/chaos/gate"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: etcd GATE-FOLDER CONFIG-FILE")
	}
	cfg, err := embed.ConfigFromFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	cfg.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainUnaryInterceptor(through(gate.Gate(os.Args[1])))}
	member, err := embed.StartEtcd(cfg)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-member.Err())
}

func through(g gate.Gate) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if info.FullMethod != "/etcdserverpb.KV/Txn" {
			return handle(ctx, request)
		}
		write, err := proto.Marshal(request.(proto.Message))
		if err != nil {
			return nil, err
		}
		g.Pass(gate.Before, write)
		defer g.Pass(gate.After, write)
		return handle(ctx, request)
	}
}
