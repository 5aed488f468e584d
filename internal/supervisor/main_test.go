package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/pki"
	"github.com/stormcell-io/stormcell/internal/rpc"
	"github.com/stormcell-io/stormcell/internal/stormyaml"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// The test binary is also the workers' program, and a supervisor that a test can kill.
const daemonEnv = "TEST_SUPERVISOR"

type daemonSpec struct {
	Cluster  *stormyaml.Cluster
	Tethered bool
}

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(pb.WorkerEnv) != "":
		runWorker()
	case os.Getenv(daemonEnv) != "":
		runDaemon()
	default:
		m.Run()
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func runDaemon() {
	var spec daemonSpec
	check(json.Unmarshal([]byte(os.Getenv(daemonEnv)), &spec))
	var opts []Option
	if spec.Tethered {
		opts = append(opts, WorkersDieWithProcess())
	}
	must(Start(context.Background(), spec.Cluster, slog.Default(), opts...))
	time.Sleep(5 * time.Minute)
}

// runWorker misbehaves as the setting "fault" says.
func runWorker() {
	time.AfterFunc(5*time.Minute, func() { os.Exit(9) }) // in case the test dies
	spec := &pb.WorkerSpec{}
	check(proto.Unmarshal(must(os.ReadFile(os.Getenv(pb.WorkerEnv))), spec))
	var fault string
	check(config.Values(spec.GetConfig()).Get("fault", &fault))
	switch fault {
	case "crash":
		fmt.Fprintf(os.Stderr, "cannot log in with %s \xff\n", spec.GetConfig()["db.password"])
		os.Exit(3)
	case "mute":
		time.Sleep(time.Hour)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
	case "parent":
		for name, escapes := range map[string]bool{"child": false, "escaped": true} {
			child := exec.Command("sh", "-c", "trap '' TERM; exec sleep 300")
			child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: escapes}
			check(child.Start())
			check(os.WriteFile(name, []byte(strconv.Itoa(child.Process.Pid)), 0o600))
		}
	}
	check(os.WriteFile("environment", must(json.Marshal(os.Environ())), 0o600))
	server := rpc.NewServer(must(pki.Open(spec.GetCredentials())), func(ctx context.Context, _ string) error {
		_, err := pki.Caller(ctx)
		return err
	}, slog.Default())
	pb.RegisterWorkerServiceServer(server, &fakeWorker{id: spec.GetId()})
	check(server.Serve(must(net.Listen("tcp", spec.GetListen()))))
}

type fakeWorker struct {
	pb.UnimplementedWorkerServiceServer
	id    *pb.WorkerID
	phase atomic.Int32
}

func (w *fakeWorker) Control(stream pb.WorkerService_ControlServer) error {
	go func() {
		for d, err := stream.Recv(); err == nil; d, err = stream.Recv() {
			phase := pb.Phase_PHASE_RUNNING
			if d.GetStatus() == pb.Status_STATUS_KILLED {
				phase = pb.Phase_PHASE_DRAINED
			}
			w.phase.Store(int32(phase))
		}
	}()
	for {
		fmt.Println("alive")
		if err := stream.Send(&pb.WorkerReport{Id: w.id, Pid: uint32(os.Getpid()), Phase: pb.Phase(w.phase.Load())}); err != nil {
			return err
		}
		time.Sleep(25 * time.Millisecond)
	}
}
