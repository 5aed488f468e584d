package cli

import (
	"fmt"
	"io"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/stormcell-io/stormcell/client"
)

// progress shows the steps of a submission or an update: a line for each, and on a terminal a bar for an upload.
type progress struct {
	lines, terminal io.Writer
	bars            *mpb.Progress
	bar             *mpb.Bar
}

func (p *progress) report(now client.Progress) {
	if now.Done > 0 {
		if p.bar != nil {
			p.bar.SetCurrent(now.Done)
		}
		return
	}
	p.endBar()
	name := oneLine(now.Name)
	switch {
	case now.Step == client.Building:
		fmt.Fprintf(p.lines, "Building %s\n", name)
	case now.Step == client.Starting:
		fmt.Fprintf(p.lines, "Starting %s\n", name)
	case now.Step == client.Draining:
		fmt.Fprintf(p.lines, "Draining %s\n", name)
	case now.Step == client.GoingBack:
		fmt.Fprintf(p.lines, "Going back to the old version of %s\n", name)
	case p.terminal == nil || now.Total == 0:
		fmt.Fprintf(p.lines, "Uploading %s (% .1f)\n", name, decor.SizeB1024(now.Total))
	default:
		p.bars = mpb.New(mpb.WithOutput(p.terminal), mpb.WithWidth(40))
		p.bar = p.bars.AddBar(now.Total,
			mpb.PrependDecorators(decor.Name("Uploading "+name)),
			mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
	}
}

func (p *progress) endBar() {
	if p.bar != nil {
		p.bar.Abort(false) // No effect on one that is complete.
		p.bars.Wait()
		p.bar = nil
	}
}
