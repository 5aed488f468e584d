package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func TestEverySentenceIsAckedInTheEnd(t *testing.T) {
	var printed strings.Builder
	report := stormtest.Run(t, func(t *storm.Topology) error { return reliable(t, &printed) }, storm.WithSetting("count", 1000))

	var acks, fails, timeouts int
	if _, err := fmt.Sscanf(printed.String(), "%d acks, %d fails, %d timeouts\n", &acks, &fails, &timeouts); err != nil {
		t.Fatalf("it printed %q: %v", printed.String(), err)
	}
	if acks != 1000 || fails < 19 || timeouts < 19 || report["sentences"].Emitted != acks+fails+timeouts {
		t.Errorf("it printed %q after\n%v", printed.String(), report)
	}
}
