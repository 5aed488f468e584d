// Command etcd runs one etcd member from a configuration file until it is killed, so that the chaos run needs nothing
// installed.
package main

import (
	"log"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: etcd CONFIG-FILE")
	}
	cfg, err := embed.ConfigFromFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	member, err := embed.StartEtcd(cfg)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-member.Err())
}
