package queue

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// bulkAction goes before each signal. Data streams take no action but create.
const bulkAction = "{\"create\":{}}\n"

var errNotBulk = errors.New("the answer does not have an item for each signal, as one from _bulk has")

// bulkAnswerLimit leaves room for an error about each signal that quotes all of it twice.
func bulkAnswerLimit(signals, size int) int { return 64<<10 + signals*4<<10 + 2*size }

// bulkTookAll spares the usual answer a parse. Its only members before "items"
// are "errors" and numbers.
func bulkTookAll(answer []byte) bool {
	head, _, _ := bytes.Cut(answer[:min(len(answer), 128)], []byte(`"items"`))
	return bytes.Contains(head, []byte(`"errors":false`))
}

type bulkItem struct {
	Status int             `json:"status"`
	Error  json.RawMessage `json:"error"`
}

// parseBulk returns what became of each of n signals, or nil if the answer does not say.
func parseBulk(body []byte, n int) []bulkItem {
	var answer struct {
		Errors *bool                 `json:"errors"`
		Items  []map[string]bulkItem `json:"items"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return nil
	}
	if answer.Errors != nil && !*answer.Errors {
		return slices.Repeat([]bulkItem{{Status: 200}}, n)
	}
	var items []bulkItem
	for _, byAction := range answer.Items {
		for _, item := range byAction {
			if item.Status == 0 || len(byAction) > 1 {
				return nil
			}
			items = append(items, item)
		}
	}
	if len(items) != n || len(answer.Items) != n {
		return nil
	}
	return items
}

// settleBulk is settleAccepted for an answer that is read item by item.
func (s *sender) settleBulk(a *attempt, answer Answer) (delivered int, again []*signal) {
	o, d := s.owner, &s.delivery
	items := parseBulk(answer.Body, len(a.part))
	if items == nil {
		answer.Err = errNotBulk
		d.last = causeOf(answer)
		return 0, slices.Clone(a.part)
	}
	var taken []*signal
	for i, item := range items {
		sig, said := a.part[i], causeOf(Answer{Status: item.Status, Body: item.Error})
		switch {
		case item.Status/100 == 2:
			taken = append(taken, sig)
		case slices.Contains(a.Signal.RetryOn, item.Status):
			again, d.last = append(again, sig), said
			continue
		default:
			o.drop(list{head: sig, tail: sig, len: 1}, refused, said)
		}
		a.part[i] = nil
	}
	o.delivered(taken)
	return len(taken), again
}
