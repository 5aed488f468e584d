package main

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
	"unsafe"

	"github.com/segmentio/encoding/json"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/window"
)

const (
	adCycle        = 100_000 // different events
	adsPerMilli    = 100
	firstAdMillis  = 1_700_000_000_000
	adWindowMillis = 10_000
)

// ad has the Yahoo Streaming Benchmark's fields.
type ad struct {
	UserID    string `json:"user_id"`
	PageID    string `json:"page_id"`
	AdID      string `json:"ad_id"`
	AdType    string `json:"ad_type"`
	EventType string `json:"event_type"`
	IPAddress string `json:"ip_address"`
	EventTime int64  `json:"event_time"`
}

func adID(kind string, n int) string {
	sum := md5.Sum(fmt.Append(nil, kind, n))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

// adInputs are those of Inputs.java.
type adInputs struct {
	campaigns map[string]string // by ad
	prefixes  []string          // events, each cut off before its time
	views     map[string]uint64 // in one cycle, by campaign
}

func newAdInputs() *adInputs {
	in := &adInputs{campaigns: map[string]string{}, views: map[string]uint64{}}
	for n := range 1000 {
		in.campaigns[adID("ad", n)] = adID("campaign", n/10)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range adCycle {
		id := adID("ad", random.IntN(1000))
		adType := []string{"banner", "modal", "sponsored-search", "mail", "mobile"}[i%5]
		eventType := []string{"view", "click", "purchase"}[i%3]
		in.prefixes = append(in.prefixes, fmt.Sprintf(
			`{"user_id":%q,"page_id":%q,"ad_id":%q,"ad_type":%q,"event_type":%q,"ip_address":"192.0.2.1","event_time":`,
			adID("user", i), adID("page", i), id, adType, eventType))
		if eventType == "view" {
			in.views[in.campaigns[id]]++
		}
	}
	return in
}

func (in *adInputs) event(n uint64) string {
	var millis [20]byte
	return in.prefixes[n%adCycle] + string(strconv.AppendUint(millis[:0], firstAdMillis+n/adsPerMilli, 10)) + "}"
}

func countViews(t *storm.Topology, n storm.Option, metered storm.BoltOption) {
	in := newAdInputs()
	events := storm.AddSpout(t, "source", newSequence(in.event, func(uint64) tally { return tally{} }), n)
	views := storm.AddBolt(events.Identity(), "parse", func(t *storm.Task) (*adParser, error) {
		m, err := newMeter(t)
		return &adParser{meter: m, campaigns: in.campaigns}, err
	}, n, metered)
	timed := window.EventTime(views, "clock", func(view pair) time.Time { return time.UnixMilli(view.Time) })
	counts := window.Count(window.By(timed, func(view pair) string { return view.Value }), "count", window.Tumbling(adWindowMillis*time.Millisecond), n)
	storm.AddSink(counts.Global(), "check", func(t *storm.Task) (*adChecker, error) {
		m, err := newMeter(t)
		return &adChecker{meter: m, views: in.views, sources: uint64(len(t.TasksOf("source")))}, err
	})
}

type adParser struct {
	*meter
	campaigns map[string]string
	ad        ad
}

func (p *adParser) Process(event string, out *storm.Out[pair]) error {
	p.ad = ad{}
	if _, err := json.Parse(unsafe.Slice(unsafe.StringData(event), len(event)), &p.ad, json.ZeroCopy); err != nil {
		return err
	}
	p.done++
	if p.ad.EventType == "view" {
		out.Emit(pair{p.campaigns[p.ad.AdID], p.ad.EventTime})
	}
	return nil
}

// adChecker compares each window with what it must hold: a whole number of cycles from each source.
type adChecker struct {
	meter     *meter
	views     map[string]uint64
	sources   uint64
	want, got tally
}

func (c *adChecker) Process(r window.Result[string, int64]) error {
	if r.End.UnixMilli() > firstAdMillis {
		which := tallyWord(fmt.Sprint(r.Key, r.End.UnixMilli()))
		c.want.add(which, c.views[r.Key]*c.sources*adWindowMillis*adsPerMilli/adCycle)
		c.got.add(which, uint64(r.Value))
	}
	return nil
}

func (c *adChecker) Close() error {
	if err := c.meter.record("sent", c.want); err != nil {
		return err
	}
	return c.meter.close("got", c.got)
}
