package httpsink

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/sink"
)

// An action goes before each signal. Data streams take none but create.
const (
	bulkAction      = `{"create":{}}` + "\n"
	bulkActionStart = `{"create":{"_id":"`
	bulkActionEnd   = `"}}` + "\n"
)

var errNotBulk = errors.New("the response does not have an item for each signal, as one from _bulk has")

// namesDocument reports whether a signal's action has an _id. Under signal.id each has one.
func namesDocument(cfg *config.Signal, s *sink.Signal) bool { return len(s.ID) > 0 || cfg.ID != nil }

func appendBulkAction(dst []byte, cfg *config.Signal, s *sink.Signal) []byte {
	switch {
	case !namesDocument(cfg, s):
		return append(dst, bulkAction...)
	case len(s.ID) > 0:
		dst = intake.AppendEscaped(append(dst, bulkActionStart...), s.ID)
	default:
		dst = s.AppendID(append(dst, bulkActionStart...))
	}
	return append(dst, bulkActionEnd...)
}

// bulkResponseLimit leaves room for an error about each signal that quotes all of it twice.
func bulkResponseLimit(signals []sink.Signal) int {
	return 64<<10 + len(signals)*4<<10 + 2*sizeOf(signals)
}

// bulkTookAll spares the usual response a parse. Its only members before "items"
// are "errors" and numbers.
func bulkTookAll(body []byte) bool {
	head, _, _ := bytes.Cut(body[:min(len(body), 128)], []byte(`"items"`))
	return bytes.Contains(head, []byte(`"errors":false`))
}

type bulkItem struct {
	Status int             `json:"status"`
	Error  json.RawMessage `json:"error"`
}

// parseBulk returns what became of each of n signals, or nil if the response does not say.
func parseBulk(body []byte, n int) []bulkItem {
	var parsed struct {
		Errors *bool                 `json:"errors"`
		Items  []map[string]bulkItem `json:"items"`
	}
	if json.Unmarshal(body, &parsed) != nil {
		return nil
	}
	if parsed.Errors != nil && !*parsed.Errors {
		return slices.Repeat([]bulkItem{{Status: 200}}, n)
	}
	var items []bulkItem
	for _, byAction := range parsed.Items {
		for _, item := range byAction {
			if item.Status == 0 || len(byAction) > 1 {
				return nil
			}
			items = append(items, item)
		}
	}
	if len(items) != n || len(parsed.Items) != n {
		return nil
	}
	return items
}

// setBulkOutcomes reads a 2xx item by item.
func (s *Sink) setBulkOutcomes(b *sink.Batch, resp *response, outcomes []sink.Outcome) {
	items := parseBulk(resp.body, len(outcomes))
	if items == nil {
		sink.Fill(outcomes, sink.Retry, &sink.Cause{Err: errNotBulk, Endpoint: resp.endpoint})
		return
	}
	for i, item := range items {
		indexed := item.Status == http.StatusConflict && namesDocument(s.Config, &b.Signals[i]) // by an earlier attempt
		if item.Status/100 == 2 || indexed {
			outcomes[i] = sink.Outcome{Verdict: sink.Delivered}
			continue
		}
		said := response{status: item.Status, body: item.Error, endpoint: resp.endpoint}
		ofIndex := b.Stored && item.Status == http.StatusBadRequest && isIndexError(item.Error)
		outcomes[i] = sink.Outcome{Verdict: s.verdict(item.Status, b.Stored, ofIndex), Cause: said.cause()}
		outcomes[i].Cause.Itemized = true
		if outcomes[i].Verdict == sink.Split {
			outcomes[i].Verdict = sink.Refused
		}
	}
}

// errorOf returns the error of a response that refuses a whole batch.
func errorOf(body []byte) []byte {
	var whole bulkItem
	_ = json.Unmarshal(body, &whole) // any other body has none
	return whole.Error
}

// The starts of the reasons that an illegal_argument_exception gives for the
// state of an index. Other reasons may quote a signal.
var indexReasons = []string{"no write index is defined", "pipeline with id", "Limit of total fields", "Validation Failed"}

// isIndexError reports whether a 400's error would end with a change to the
// index: it is closed, badly named, blocked, or past a limit of the cluster.
func isIndexError(itemError []byte) bool {
	var e struct{ Type, Reason string }
	_ = json.Unmarshal(itemError, &e) // any other error speaks of the signal
	if e.Type == "illegal_argument_exception" {
		return slices.ContainsFunc(indexReasons, func(start string) bool { return strings.HasPrefix(e.Reason, start) })
	}
	return strings.Contains(e.Type, "index_") || e.Type == "cluster_block_exception" || e.Type == "validation_exception"
}
