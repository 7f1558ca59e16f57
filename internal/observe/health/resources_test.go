package health

import (
	"testing"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/status"
)

func TestResourcesAreDegradedWhileTheyTurnWorkAway(t *testing.T) {
	before := status.Resources{BufferEvicted: 3, DescriptorShortages: 1}
	for now, want := range map[status.Resources]Status{
		{BufferEvicted: 3, DescriptorShortages: 1, BufferBytes: 9, MaxBufferBytes: 9}: Up,
		{BufferEvicted: 4, DescriptorShortages: 1}:                                    Degraded,
		{BufferEvicted: 3, DescriptorShortages: 1, Memory: [budget.NumShares]status.MemoryShare{budget.Connections: {Usage: budget.Usage{Refused: 1}}}}: Degraded,
		{BufferEvicted: 3, DescriptorShortages: 1, BufferRefused: 1}:                                                                                    Degraded,
		{BufferEvicted: 3, DescriptorShortages: 2}:                                                                                                      Degraded,
	} {
		if got := judgeResources(&before, &now).Status; got != want {
			t.Errorf("%+v: got %v, want %v", now, got, want)
		}
	}
}
