package worker

import (
	"fmt"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/runtime"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// Compiler builds the program's topology, and returns it with its merged settings. It returns those with an error too.
type Compiler func(*pb.DescribeRequest) (runtime.Program, config.Values, error)

// Describe replaces the request in a file with its answer.
func Describe(path string, compile Compiler) error {
	var request pb.DescribeRequest
	if err := readMessage(path, &request); err != nil {
		return err
	}
	response := &pb.DescribeResponse{Protocol: pb.Protocol}
	if program, values, err := compile(&request); err != nil {
		response.Error = values.Redact(err.Error())
	} else {
		response.Graph, response.Config = program.Graph, values
	}
	encoded, err := proto.Marshal(response)
	if err != nil {
		return fmt.Errorf("describing the topology: %w", err)
	}
	return os.WriteFile(path, encoded, 0o600)
}

func readMessage(path string, m proto.Message) error {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, m); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
