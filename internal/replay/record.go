package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/intake"
)

// errDamaged is the error for a line that was torn or is no dead letter.
var errDamaged = errors.New("not a whole dead letter")

// record is a line as it is read back.
type record struct {
	Version  int             `json:"version"`
	Route    string          `json:"route"`
	Origin   string          `json:"origin"`
	ID       string          `json:"id"`
	Envelope json.RawMessage `json:"envelope"`
	Signal   string          `json:"signal"`
}

func parseRecord(line []byte) (record, error) {
	var r record
	err := json.Unmarshal(line, &r)
	if r.Version > deadletter.Version {
		return r, fmt.Errorf("format version %d is newer than this gw, which reads %d", r.Version, deadletter.Version)
	}
	isObject := strings.HasPrefix(r.Signal, "{") && json.Valid([]byte(r.Signal))
	if err != nil || r.Version < 1 || !isObject || !wire.ValidValue([]byte(r.Origin)) {
		return r, errDamaged
	}
	return r, nil
}

// wrapped returns the signal in its envelope, as its receiver would have had it.
func (r *record) wrapped() string {
	members := membersOf(r.Envelope)
	if len(members) == 0 {
		return r.Signal
	}
	return "{" + string(members) + `,"signal":` + r.Signal + "}"
}

// letter returns the record in LettersForm.
func (r *record) letter() string {
	id := intake.AppendEscaped(nil, []byte(r.ID))
	return `{"id":"` + string(id) + `","envelope":{` + string(membersOf(r.Envelope)) + `},"signal":` + r.Signal + "}"
}

// membersOf returns what is between the braces of a JSON object, or nothing for another value.
func membersOf(value []byte) []byte {
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	return bytes.TrimSpace(value[1 : len(value)-1])
}
