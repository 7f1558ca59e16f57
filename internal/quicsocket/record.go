package quicsocket

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
)

// A record on a link is one packet in three parts: the sender's address, the control
// messages, and the data. Two bytes of length come before each. Releases must agree on this.

const linkBufferSize = 64 << 10

var errRecord = errors.New("a part of a passed packet is too large")

func recordOf(m *ipv4.Message) (record []byte) {
	sender, _ := m.Addr.(*net.UDPAddr)
	address, _ := sender.AddrPort().MarshalBinary() // it cannot fail
	for _, part := range [...][]byte{address, m.OOB[:m.NN], m.Buffers[0][:m.N]} {
		record = binary.BigEndian.AppendUint16(record, uint16(len(part)))
		record = append(record, part...)
	}
	return record
}

// writeRecords runs until records is closed. Errors only lose packets: the next process may have no use for them.
func writeRecords(link io.Writer, records <-chan []byte) {
	out := bufio.NewWriterSize(link, linkBufferSize)
	for record := range records {
		_, _ = out.Write(record)
		if len(records) == 0 {
			_ = out.Flush()
		}
	}
}

func readRecord(link io.Reader, m *ipv4.Message) error {
	var address [64]byte
	n, err := readPart(link, address[:])
	if err != nil {
		return err
	}
	var sender netip.AddrPort
	if err := sender.UnmarshalBinary(address[:n]); err != nil {
		return err
	}
	m.Addr = net.UDPAddrFromAddrPort(sender)
	if m.NN, err = readPart(link, m.OOB); err != nil {
		return err
	}
	m.N, err = readPart(link, m.Buffers[0])
	return err
}

func readPart(link io.Reader, dst []byte) (int, error) {
	var length [2]byte
	if _, err := io.ReadFull(link, length[:]); err != nil {
		return 0, err
	}
	n := int(binary.BigEndian.Uint16(length[:]))
	if n > len(dst) {
		return 0, errRecord
	}
	return io.ReadFull(link, dst[:n])
}
