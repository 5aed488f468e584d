package cluster

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stormcell-io/stormcell/internal/config"
	"github.com/stormcell-io/stormcell/internal/graph"
	"github.com/stormcell-io/stormcell/internal/record"
	"github.com/stormcell-io/stormcell/internal/scheduler"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

func TestSubmitRefusesBadInput(t *testing.T) {
	h := newHarness(t, Settings{})
	h.node("n1", 4)
	for _, name := range []string{"", "..", "a/b", `a\b`, "a.b", "a:b", "$(id)", "a;b", "a`b", "-rf", " a", "a\nb", "__x", strings.Repeat("x", 129)} {
		h.refused(h.submit(request(name, 1)), codes.InvalidArgument, "name")
	}
	digest := strings.Repeat("b", 64)
	for _, name := range []string{"", ".", "..", "../x", "/x", `a\b`, "a\x00", strings.Repeat("x", 256)} {
		req := request("wc", 1)
		req.Program.Files = map[string]string{name: digest}
		h.refused(h.submit(req), codes.InvalidArgument, "ships a file named")
	}
	for text, spoil := range map[string]func(*pb.SubmitRequest){
		"speaks protocol 7":      func(r *pb.SubmitRequest) { r.Program.Protocol = 7 },
		"speaks protocol 0":      func(r *pb.SubmitRequest) { r.Program = nil },
		"GOOS/GOARCH":            func(r *pb.SubmitRequest) { r.Program.Platform = "linux" },
		"is not a digest":        func(r *pb.SubmitRequest) { r.Program.Digest = "../x" },
		`its file "f"`:           func(r *pb.SubmitRequest) { r.Program.Files = map[string]string{"f": ""} },
		`"greeting" is not JSON`: func(r *pb.SubmitRequest) { r.Config["greeting"] = "hello" },
		"no spout":               func(r *pb.SubmitRequest) { r.Graph = nil },
		"topology.workers":       func(r *pb.SubmitRequest) { r.Config["topology.workers"] = `"many"` },
		"topology.wrokers":       func(r *pb.SubmitRequest) { r.Config["topology.wrokers"] = "2" },
		"the limit is 4096":      func(r *pb.SubmitRequest) { r.Config["topology.workers"] = "5000" },
		`bolt "count": `:         func(r *pb.SubmitRequest) { r.Graph.Components[0].Config = map[string]string{"topology.debug": "[]"} },
		"would have 4 tasks":     func(r *pb.SubmitRequest) { r.Config["topology.max.task.parallelism"] = "3" },
		"the limit is 1024 KiB":  func(r *pb.SubmitRequest) { r.Config["x"] = strings.Repeat("1", MaxSubmissionBytes) },
		"ships 1001 files": func(r *pb.SubmitRequest) {
			r.Program.Files = map[string]string{}
			for i := range MaxFiles + 1 {
				r.Program.Files[fmt.Sprint(i)] = digest
			}
		},
	} {
		req := request("wc", 1)
		spoil(req)
		h.refused(h.submit(req), codes.InvalidArgument, text)
	}
}

func TestSubmit(t *testing.T) {
	h := newHarness(t, Settings{})
	n1 := h.node("n1", 2)
	req := request("mots comptés", 3)
	req.RequestId, req.Inactive = "r1", true
	h.unchanged(func() { h.ok(errorOf(h.Admit(req, "ann", h.now))) })
	h.ok(h.submit(req))
	h.is(req.GetName(), "INACTIVE 1 n1 n1")
	h.hasProblem(req.GetName(), "runs on 2 of the 3 workers")
	if got := n1.assignment().GetTopologies()[0]; got.GetId() != "mots_compt_s-1-1767225600" || got.GetConfig()["topology.submitter.user"] != `"ann"` {
		t.Errorf("assigned: %v", got)
	}
	h.unchanged(func() { h.ok(h.submit(req)) })
	h.refused(h.submit(request(req.GetName(), 1)), codes.AlreadyExists, "already exists")

	queued := request("queued", 1)
	h.refused(h.submit(queued), codes.ResourceExhausted, "no free slot (1 node full)")
	queued.Queue = true
	h.ok(h.submit(queued))
	h.hasProblem("queued", "no free slot")
	h.failOver()
	h.node("n2", 2).run(pb.Phase_PHASE_FINISHED)
	h.is("queued", "ACTIVE 1 n2")
	h.is(req.GetName(), "INACTIVE 1 n1 n1")
	if list := h.Topologies(); list[0].GetFinished() || !list[1].GetFinished() {
		t.Errorf("listed: %v", list)
	}
}

func TestLargestTopologyFitsInEtcd(t *testing.T) {
	h := newHarness(t, Settings{})
	report := nodeReport(strings.Repeat("n", 255), scheduler.MaxWorkers)
	report.Node.Host = "n"
	h.ok(errorOf(h.Attend(report.GetNode().GetId(), report, h.now)))
	req := request("wc", scheduler.MaxWorkers)
	req.Graph.Components[0].Executors, req.Graph.Components[0].Tasks = graph.MaxTasks-2, graph.MaxTasks-2
	req.Config["x"] = `"` + strings.Repeat("1", MaxSubmissionBytes-1000) + `"`
	if err := h.submit(req); err != nil {
		t.Fatal(err)
	}
	groups := h.Step(h.now)
	for _, group := range groups {
		if size := record.Size(group); size > record.MaxGroupBytes {
			t.Errorf("%s takes %d bytes", group[0].Key, size)
		}
	}
	if len(groups) != 2 {
		t.Errorf("got %d groups, want the submission and its placement", len(groups))
	}
}

func TestSecretsReachWorkersOnly(t *testing.T) {
	defaults := config.Values{"db.password": `"inherited-secret"`, "db.host": `"db1"`}
	h := newHarness(t, Settings{Defaults: defaults})
	n1 := h.node("n1", 1)
	req := request("wc", 1)
	req.Config = config.Merge(defaults.Redacted(), config.Values{"api.token": `"topology-secret"`})
	req.Graph.Components[0].Config = map[string]string{"api.token": `"component-secret"`}
	h.ok(h.submit(req))
	n1.run(pb.Phase_PHASE_RUNNING)
	const said = "said inherited-secret topology-secret component-secret"
	slot := n1.report.GetSlots()[0]
	slot.LastExit = &pb.WorkerExit{Reason: said, Output: said}
	slot.Report.Executors = []*pb.ExecutorReport{{Halted: said, Errors: []*pb.TaskError{{Message: said}}}}
	n1.send()

	if shown := h.shown("wc").String(); strings.Contains(shown, "-secret") || strings.Count(shown, "said ") != 4 || !strings.Contains(shown, "db1") {
		t.Errorf("shown: %s", shown)
	}
	if got := n1.assignment().GetTopologies()[0].GetConfig(); got["db.password"] != defaults["db.password"] || got["api.token"] != `"topology-secret"` {
		t.Errorf("the workers get %v", got)
	}
}

func TestTokens(t *testing.T) {
	const join, operator = pb.TokenKind_TOKEN_KIND_JOIN, pb.TokenKind_TOKEN_KIND_OPERATOR
	h := newHarness(t, Settings{})
	add := func(id string, kind pb.TokenKind, lifetime time.Duration) error {
		token, err := NewToken(id, "the-secret", "ann", &pb.CreateTokenRequest{Kind: kind, Lifetime: durationpb.New(lifetime)}, h.now)
		if err != nil {
			return err
		}
		return h.AddToken(token, h.now)
	}
	h.refused(add("x", 0, time.Hour), codes.InvalidArgument, "no kind")
	h.refused(add("x", join, 0), codes.InvalidArgument, "cannot last")
	h.refused(add("x", join, MaxTokenLifetime+1), codes.InvalidArgument, "366 days")
	h.ok(add("used", join, time.Hour))
	h.ok(add("unused", operator, time.Hour))
	if bytes.Contains(h.stored[record.Tokens+"used"], []byte("the-secret")) {
		t.Error("the secret is stored")
	}
	h.failOver()
	h.node("n1", 1)
	h.refused(h.Join("used", "wrong", "n2", join, h.now), codes.Unauthenticated, "not one of this cluster's")
	h.refused(h.Join("none", "", "n2", join, h.now), codes.Unauthenticated, "not one of this cluster's")
	h.refused(h.Join("used", "the-secret", "n2", operator, h.now), codes.Unauthenticated, "only supervisors")
	h.refused(h.Join("unused", "the-secret", "n2", join, h.now), codes.Unauthenticated, "only operators")
	h.refused(h.Join("used", "the-secret", "n1", join, h.now), codes.AlreadyExists, "supervisor.id")
	h.ok(h.Join("used", "the-secret", "n2", join, h.now))

	h.now = h.now.Add(time.Hour)
	h.refused(h.Join("used", "the-secret", "n3", join, h.now), codes.Unauthenticated, "expired at")
	h.ok(add("new", join, time.Hour))
	h.refused(h.RevokeToken("unused"), codes.NotFound, "no token")
	h.ok(h.RevokeToken("used")) // its holders outlast it
	h.ok(h.RevokeToken("new"))
	h.failOver()
	h.refused(h.Join("new", "the-secret", "n3", join, h.now), codes.Unauthenticated, "revoked")
	if list := h.Tokens(); len(list) != 2 || list[0].GetId() != "used" || !list[0].GetRevoked() {
		t.Errorf("listed: %v", list)
	}
}
