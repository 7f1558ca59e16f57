package server

import (
	"bytes"
	"slices"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
)

type fakeStream struct {
	bytes.Buffer
	id quic.StreamID
}

func (s *fakeStream) StreamID() quic.StreamID { return s.id }
func (*fakeStream) ReleaseStreamCredit()      {}

func TestHandshakeInSmallFramesIsStalled(t *testing.T) {
	frames := slices.Repeat([]qlog.Frame{{Frame: &qlog.CryptoFrame{Length: 1}}}, 200)
	for kind, wantStall := range map[qlog.PacketType]bool{qlog.PacketTypeInitial: true, qlog.PacketTypeHandshake: true, qlog.PacketType1RTT: false} {
		u, stalled := newUnreadFrames(nil), false
		u.trace(1, func() { stalled = true })
		packets := 0
		for ; u.full.Err() == nil && packets < 100; packets++ {
			u.RecordEvent(qlog.PacketReceived{Header: qlog.PacketHeader{PacketType: kind}, Frames: frames})
		}
		if packets != 6 || stalled != wantStall {
			t.Errorf("%s: full after %d packets, stalled: %v", kind, packets, stalled)
		}
	}
}

func TestEndedStreamsCountUntilTheyAreFreed(t *testing.T) {
	const bidirectional, each = 1, 25 * (frameSlot + frameRecord + frameBuffer)
	u := newUnreadFrames(nil)
	u.trace(100, nil)
	for n := range 7 {
		stream := &fakeStream{id: quic.StreamID(4 * n)}
		u.accept(stream.id)
		for offset := int64(0); offset < 25*1200; offset += 1200 {
			u.receive([]qlog.Frame{{Frame: &qlog.StreamFrame{StreamID: stream.id, Offset: offset, Length: 1200}}})
		}
		if crowded := u.end(stream); crowded != (n == 6) {
			t.Errorf("crowded after %d streams: %v", n+1, crowded)
		}
	}
	for _, limit := range []qlog.MaxStreamsFrame{{MaxStreamNum: 102}, {MaxStreamNum: 101}, {MaxStreamNum: 102}} { // as after a loss
		limit.Type = bidirectional
		u.free(&limit)
	}
	if u.size != 5*each || u.endedSize != 5*each {
		t.Errorf("%d bytes, %d of them ended; want %d", u.size, u.endedSize, 5*each)
	}
}
