package await

import (
	"errors"
	"net/http"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
)

var (
	waitIDMember = intake.ParsePointer("/waitId")
	resultMember = intake.ParsePointer("/result")
	statusMember = intake.ParsePointer("/status")
	nullResult   = []byte("null")

	jsonType = wire.NewField("Content-Type", "application/json")

	errNoWaitID = errors.New(`each reply must be an object with a string "waitId"`)
	errStatus   = errors.New(`the "status" of a reply must be a whole number from 200 to 599`)
)

// Reply is what a worker reports. It borrows from the worker's request.
type Reply struct {
	WaitID []byte
	Status int
	Result []byte
}

// ParseReply reads a valid JSON value.
func ParseReply(value []byte) (Reply, error) {
	waitID := waitIDMember.Find(value)
	if len(waitID) == 0 || waitID[0] != '"' {
		return Reply{}, errNoWaitID
	}
	r := Reply{WaitID: intake.Unquote(waitID), Status: http.StatusOK, Result: resultMember.Find(value)}
	if r.Result == nil {
		r.Result = nullResult
	}
	text := statusMember.Find(value)
	if text == nil || string(text) == "null" {
		return r, nil
	}
	status, ok := wire.ParseLength(text)
	if !ok || status < 200 || status > 599 {
		return Reply{}, errStatus
	}
	r.Status = int(status)
	return r, nil
}

// AppendResultFields appends the fields of a result's response. They are those of
// the 202 that are not about that response itself, such as cookies and CORS.
func AppendResultFields(dst, accepted wire.Fields) wire.Fields {
	for _, f := range accepted {
		if !describesResponse(f.Name) {
			dst = append(dst, f)
		}
	}
	return append(dst, jsonType)
}

var responseFields = []string{"date", "digest", "etag", "expires", "last-modified", "location", "preference-applied", "repr-digest", "retry-after", "trailer"}

func describesResponse(name []byte) bool {
	return slices.ContainsFunc(responseFields, func(known string) bool { return wire.EqualFold(name, known) }) ||
		wire.HasPrefixFold(name, "content-") && !wire.HasPrefixFold(name, "content-security-policy")
}
