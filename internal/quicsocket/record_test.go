package quicsocket

import (
	"bytes"
	"net"
	"net/netip"
	"testing"

	"golang.org/x/net/ipv4"
)

func emptyMessage() *ipv4.Message {
	return &ipv4.Message{Buffers: [][]byte{make([]byte, 32)}, OOB: make([]byte, 16)}
}

// A new release reads the records of the one before it.
const knownRecord = "\x00\x06\xc0\x00\x02\x01\xbb\x01" + "\x00\x03oob" + "\x00\x04data"

func TestRecordKeepsItsFormat(t *testing.T) {
	sender := net.UDPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.1:443"))
	m := &ipv4.Message{Addr: sender, OOB: []byte("oob..."), NN: 3, Buffers: [][]byte{[]byte("data...")}, N: 4}
	if got := string(recordOf(m)); got != knownRecord {
		t.Errorf("got %q, want %q", got, knownRecord)
	}
}

func FuzzRecordIsWrittenAsItWasRead(f *testing.F) {
	f.Add([]byte(knownRecord))
	f.Add([]byte("\x00\x16" + "0123456789abcdef" + "eth0" + "\xbb\x01" + "\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, link []byte) {
		m := emptyMessage()
		err := readRecord(bytes.NewReader(link), m)
		if err == nil && !bytes.HasPrefix(link, recordOf(m)) || err != nil && string(link) == knownRecord {
			t.Errorf("read %+v, with error %v", m, err)
		}
	})
}
