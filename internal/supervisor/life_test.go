package supervisor

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var usual = orders{verdict: wanted, startTimeout: time.Minute, silenceLimit: 10 * time.Second, grace: 3 * time.Second}

// restart takes a life whose process has ended to its next launch, and returns when that is.
func restart(l *life, now time.Duration) time.Duration {
	for {
		switch l.next(now, usual) {
		case launch:
			return now
		case prepare:
			l.prepared(now, true)
		default:
			now += firstBackoff
		}
	}
}

func TestBackoffGrowsAndAHealthySpellResetsIt(t *testing.T) {
	var l life
	now := restart(&l, 0)
	crash := func(after time.Duration) (pauseMillis int64) {
		l.heard(now)
		now += after
		l.heard(now)
		l.exited(now)
		ended := now
		now = restart(&l, now)
		return (now - ended).Milliseconds()
	}
	var pauses []int64
	for range 12 {
		pauses = append(pauses, crash(time.Second))
	}
	pauses = append(pauses, crash(healthySpell), crash(0))
	if want := []int64{0, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000, 0, 100}; !slices.Equal(pauses, want) {
		t.Errorf("the pauses are %v, want %v", pauses, want)
	}
}

func TestStoppingEscalatesAndWaitsForTheExit(t *testing.T) {
	l, o := adoptedLife(0), usual
	expect := func(now time.Duration, v verdict, want action) {
		t.Helper()
		if o.verdict = v; l.next(now, o) != want {
			t.Fatalf("at %v the action is not %d; the life is %+v", now, want, l)
		}
	}
	expect(time.Hour, undecided, nothing)
	expect(time.Hour, unwanted, terminate)
	expect(time.Hour+o.grace-1, unwanted, nothing)
	expect(time.Hour+o.grace, unwanted, kill)
	expect(2*time.Hour, unwanted, nothing)
	l.exited(2 * time.Hour)
	expect(2*time.Hour, unwanted, release)
}

func TestAFreezeDoesNotCount(t *testing.T) {
	start := time.Now()
	c := awakeClock{last: start}
	if a, b := c.read(start.Add(clockTick)), c.read(start.Add(time.Hour)); a != clockTick || b != 3*clockTick {
		t.Errorf("the clock read %v and %v", a, b)
	}
}

func TestALifeNeverDoublesOrAbandonsAProcess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			l                  life
			now                time.Duration
			o                  = usual
			preparing, process bool
		)
		for _, event := range rapid.SliceOfN(rapid.IntRange(0, 6), 20, 200).Draw(t, "events") {
			switch {
			case event == 0:
				now += 7 * time.Second
			case event == 1:
				o.blocked = !o.blocked
			case event == 2 && rapid.IntRange(0, 5).Draw(t, "change") == 5:
				o.verdict = wanted + unwanted - o.verdict
			case event <= 4 && preparing:
				preparing = false
				l.prepared(now, event != 4)
			case event == 5 && process:
				l.heard(now)
			case event == 6 && process:
				process = false
				l.exited(now)
			}
			for a := l.next(now, o); a != nothing; a = l.next(now, o) {
				begins := a == prepare || a == launch
				if (begins || a == release) && (preparing || process) || begins && o.verdict != wanted || a == launch && o.blocked {
					t.Fatalf("action %d with orders %+v, preparing %t, process %t", a, o, preparing, process)
				}
				if a == release {
					return
				}
				preparing, process = preparing || a == prepare, process || a == launch
			}
			if due, ok := l.due(o); ok && due <= now {
				t.Fatalf("%+v is due, but does nothing", l)
			}
		}
	})
}
