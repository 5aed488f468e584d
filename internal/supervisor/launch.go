package supervisor

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stormcell-io/stormcell/internal/supervisor/proc"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// inherited lists what a worker gets of the supervisor's environment, with the LC_ variables. The rest may hold secrets.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LANG", "LANGUAGE", "TZ", "ZONEINFO", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// startProcess runs a worker from its folder, and returns where in the log its output begins.
func (s *Supervisor) startProcess(j *job, nimbuses []string) (p *proc.Process, logStart int64, err error) {
	spec, err := proto.Marshal(&pb.WorkerSpec{
		Protocol:     pb.Protocol,
		Id:           j.id(),
		TopologyName: j.topology.GetName(),
		Fingerprint:  j.topology.GetFingerprint(),
		Config:       j.topology.GetConfig(),
		Layout:       j.topology.GetLayout(),
		Listen:       hostPort(s.cluster.ListenHost, j.port),
		Node:         s.node.GetId(),
		Credentials:  s.home.worker(j.placement, credentialsName),
		Nimbuses:     nimbuses,
	})
	if err != nil {
		return nil, 0, err
	}
	specPath := s.home.worker(j.placement, specName)
	if err := os.WriteFile(specPath, spec, 0o600); err != nil {
		return nil, 0, err
	}
	output, logStart, err := openLog(s.home.log(j.placement))
	if err != nil {
		return nil, 0, err
	}
	defer output.Close()
	p, err = proc.Start(proc.Command{
		Path:     s.home.worker(j.placement, programName),
		Dir:      s.home.worker(j.placement, workName),
		Env:      environment(os.Environ(), j, specPath),
		Output:   output,
		Tethered: s.tethered,
	})
	return p, logStart, err
}

// environment returns a worker's variables. Of two with one name, the later counts.
func environment(own []string, j *job, specPath string) []string {
	env := slices.DeleteFunc(own, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(inherited, name) && !strings.HasPrefix(name, "LC_")
	})
	if j.memoryMB > 0 {
		env = append(env, fmt.Sprintf("GOMEMLIMIT=%.0fMiB", max(j.memoryMB, 1)))
	}
	for _, name := range slices.Sorted(maps.Keys(j.settings.Environment)) {
		if name != pb.DescribeEnv {
			env = append(env, name+"="+j.settings.Environment[name])
		}
	}
	return append(env, pb.WorkerEnv+"="+specPath)
}

func hostPort(host string, port uint32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
