package probe

import (
	"testing"
	"time"
)

func TestRecordFollowsTheHealthModel(t *testing.T) {
	const look, fail, succeed = 0, 1, 2
	var r Record
	start := time.Now()
	for _, step := range []struct {
		second, event int
		want          string
	}{
		{0, look, "UP"},
		{1, fail, "DEGRADED"},
		{15, fail, "DEGRADED"},
		{16, fail, "DOWN"},
		{17, succeed, "DEGRADED"},
		{75, look, "DEGRADED"},
		{76, look, "UP"},
		{80, fail, "DEGRADED"},
		{100, look, "DEGRADED"}, // one failure and then silence
		{101, fail, "DOWN"},
		{160, look, "DOWN"},
		{161, look, "UP"},
	} {
		now := start.Add(time.Duration(step.second) * time.Second)
		switch step.event {
		case fail:
			r.Fail(now, errSick)
		case succeed:
			r.Succeed()
		}
		got, cause := r.Health(now, Thresholds{DownAfter: 15 * time.Second})
		if got.String() != step.want || (cause == nil) != (got == Up) {
			t.Errorf("at %ds: %v (%v), want %s", step.second, got, cause, step.want)
		}
	}
}

func TestZeroDownAfterMeansTheFirstFailure(t *testing.T) {
	var r Record
	r.Fail(time.Now(), errSick)
	if got, _ := r.Health(time.Now(), Thresholds{}); got != Down {
		t.Errorf("health is %v", got)
	}
	if n := testing.AllocsPerRun(100, r.Succeed); n != 0 {
		t.Errorf("%v allocations per success", n)
	}
}

func BenchmarkSucceed(b *testing.B) {
	var r Record
	for b.Loop() {
		r.Succeed()
	}
}
