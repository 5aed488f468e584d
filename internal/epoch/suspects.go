package epoch

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// memory is how many full epochs in a row make the coordinator forget who has failed. A replay that is committed short
// of a bad tuple leaves less to replay each time, so the tuple's failures come to follow each other directly.
const memory = 3

// suspects counts failures across rollbacks, which undo every other trace of them.
type suspects struct {
	attempts  map[culprit]int
	condemned []*pb.Suspect
	outages   int
	commits   int
}

type culprit struct {
	component string
	tuple     uint64
}

// charge counts a failure. It returns how often the culprit is being retried, which is never if it is condemned, or
// why the topology must halt.
func (s *suspects) charge(suspect *pb.Suspect, maxAttempts int) (retries int, halt string) {
	s.commits = 0
	if suspect.GetOutage() {
		s.outages++
		return s.outages, ""
	}
	if s.attempts == nil {
		s.attempts = map[culprit]int{}
	}
	who := culprit{suspect.GetComponent(), suspect.GetTuple()}
	s.attempts[who] += 1 + int(suspect.GetAttempts())
	attempts := s.attempts[who]
	if attempts < maxAttempts && !suspect.GetFinal() {
		return attempts, ""
	}

	// One that fails although it is condemned has not been recognised, and never will be.
	known := slices.ContainsFunc(s.condemned, func(c *pb.Suspect) bool { return who == culprit{c.GetComponent(), c.GetTuple()} })
	if suspect.GetBuriable() && !known {
		suspect = proto.CloneOf(suspect)
		suspect.Attempts = uint32(attempts)
		s.condemned = append(slices.Clip(s.condemned), suspect)
		return 0, ""
	}
	remedy := "mend it and update the topology"
	if suspect.GetTuple() != 0 && !known {
		remedy += ", or have a bolt take storm.DeadLetters of the stream that the tuple came on"
	}
	return 0, fmt.Sprintf("%q has halted the topology after attempt %d at %s: %s: %s",
		suspect.GetComponent(), attempts, suspect.GetWhat(), suspect.GetCause(), remedy)
}

func (s *suspects) committed() {
	if s.commits++; s.commits >= memory {
		*s = suspects{}
	}
}
