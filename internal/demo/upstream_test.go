package demo

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestFlappingFailsAtTheEndOfEachPeriod(t *testing.T) {
	var elapsed time.Duration
	handler := flapping(app("a", 0), func() time.Time { return time.Time{}.Add(elapsed) })
	for at, want := range map[time.Duration]int{0: 200, flapPeriod - flapDown: 503, flapPeriod: 200, 2*flapPeriod - 1: 503} {
		elapsed = at
		w := httptest.NewRecorder()
		if handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/healthz", nil)); w.Code != want {
			t.Errorf("at %v: got %d, want %d", at, w.Code, want)
		}
	}
}
