package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/stormcell-io/stormcell/client"
)

// Count the words of a file on a cluster, and clean up.
func Example() {
	if err := countWords(context.Background()); errors.Is(err, client.ErrNoRoom) {
		log.Print("the cluster is full; try later")
	} else if err != nil {
		log.Fatal(err)
	}
}

func countWords(ctx context.Context) error {
	c, err := client.Dial(client.Options{ConfigFile: "storm.yaml"})
	if err != nil {
		return err
	}
	defer c.Close()

	_, err = c.Submit(ctx, "./examples/wordcount", client.SubmitOptions{
		Name:   "wc",
		Config: map[string]any{"input": "book.txt", "output": "/srv/counts", "topology.workers": 3},
		Files:  []string{"book.txt"},
	})
	if err != nil {
		return err
	}
	t, err := c.Wait(ctx, "wc")
	if err != nil {
		return err
	}
	fmt.Println(t.Component("count").Executed, "words")

	_, err = c.Kill(ctx, "wc", client.KillOptions{})
	return err
}
