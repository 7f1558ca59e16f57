package server

import (
	"bytes"
	"math"
	"strconv"

	"github.com/gw/gw/internal/proto/wire"
)

const (
	httpsPort = 443
	// altSvcEnd has clients remember the offer for a day.
	altSvcStart, altSvcEnd = `h3=":`, `"; ma=86400`
)

var altSvcField = wire.NewField("Alt-Svc", "")

// altSvc has room for the value of a response's Alt-Svc (RFC 7838).
type altSvc [len(altSvcStart + "65535" + altSvcEnd)]byte

// ensure offers HTTP/3 in a response that says nothing of alternatives. It names the port that
// the client asked for, which is not the listener's behind a container's or a Service's mapping.
func (a *altSvc) ensure(req *Request, fields wire.Fields) wire.Fields {
	if !req.Settings.HTTP3 {
		return fields
	}
	if _, found := fields.Named(altSvcField.Name); found {
		return fields
	}
	value := strconv.AppendInt(append(a[:0], altSvcStart...), portOf(req.Host), 10)
	return append(fields, altSvcField.With(append(value, altSvcEnd...)))
}

func portOf(host []byte) int64 {
	colon := bytes.LastIndexByte(host, ':')
	port, ok := wire.ParseLength(host[colon+1:])
	if colon < 0 || !ok || port == 0 || port > math.MaxUint16 {
		return httpsPort
	}
	return port
}
