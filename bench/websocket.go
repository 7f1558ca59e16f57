package main

import (
	"crypto/sha1"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	socketPath = "/socket"
	socketKey  = "Z3cgYmVuY2htYXJrIGtleQ=="
)

var (
	upgradeRequest = []byte("GET " + socketPath + " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + socketKey + "\r\n\r\n")
	socketProof     = sha1.Sum([]byte(socketKey + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) // RFC 6455, section 4.2.2
	upgradeResponse = []byte("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Accept: " + base64.StdEncoding.EncodeToString(socketProof[:]) + "\r\n\r\n")

	// Text frames (RFC 6455, section 5.2). The client's has a mask of zeros.
	clientMessage = slices.Concat([]byte{0x81, 0x80 | 126, 0, smallBody, 0, 0, 0, 0}, []byte(jsonBody(smallBody)))
	serverMessage = slices.Concat([]byte{0x81, 126, 0, smallBody}, []byte(jsonBody(smallBody)))
)

// sendMessages has each WebSocket send a message and wait for the upstream's, over and over.
func sendMessages(address string, connections int, d time.Duration) (t tally, err error) {
	var senders errgroup.Group
	latencies, began := make([][]float64, connections), time.Now()
	for i := range connections {
		senders.Go(func() (err error) {
			latencies[i], err = sendUntil(address, began.Add(d))
			return err
		})
	}
	err = senders.Wait()
	all := slices.Concat(latencies...)
	t.Succeeded, t.Seconds = float64(len(all)), time.Since(began).Seconds()
	t.setLatencies(all)
	return t, err
}

func sendUntil(address string, end time.Time) (latencies []float64, err error) {
	c, err := dial(address, time.Until(end)+30*time.Second)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	err = c.roundTrip(upgradeRequest, http.StatusSwitchingProtocols)
	received := make([]byte, len(serverMessage))
	for sent := time.Now(); err == nil && sent.Before(end); sent = time.Now() {
		_, err = c.Write(clientMessage)
		if err == nil {
			_, err = io.ReadFull(c.in, received)
		}
		latencies = append(latencies, float64(time.Since(sent).Microseconds()))
	}
	return latencies, err
}
