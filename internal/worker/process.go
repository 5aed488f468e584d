package worker

import (
	"io"
	"log/slog"
	"os"

	"github.com/stormcell-io/stormcell/internal/config"
)

// ballast is never touched, so it takes no memory.
var ballast []byte //nolint:unused // it only has to be reachable

// TuneGC keeps the collector from running hundreds of times a second, as it would for a process that streams much
// and keeps little. GOGC could only do that by multiplying a large heap too.
func TuneGC() { ballast = make([]byte, 16<<20) }

// NewLogger returns a logger to standard error that hides the secrets among the settings.
func NewLogger(settings config.Values) *slog.Logger {
	return slog.New(slog.NewTextHandler(redacting{os.Stderr, settings.Redactor()}, nil))
}

// redacting relies on slog's writing one whole line at a time.
type redacting struct {
	to     io.Writer
	redact func(string) string
}

func (r redacting) Write(line []byte) (int, error) {
	_, err := io.WriteString(r.to, r.redact(string(line)))
	return len(line), err
}
