package enqueue

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/signal/schema"
)

const (
	// listEntrySize is that of a slice.
	listEntrySize = 24
	// idSuffixSize is the room for a signal's place in its request.
	idSuffixSize = len("-16777216")
	// keptSelection is the most memory worth keeping for another request.
	keptSelection = 1 << 20
)

var errLongID = fmt.Errorf("has an id of more than %d bytes", queue.MaxSenderID)

// contentRules are what a route reads in signals: when, schema and id.
type contentRules struct {
	when     []condition
	schema   *schema.Schema // or nil
	idField  intake.Pointer // or empty
	idHeader []byte         // or empty
	// sources are the routes whose also names this one, if it or one of those has a when.
	sources []*enqueueAction
}

// condition holds if a field has one of the values.
type condition struct {
	field  intake.Pointer
	values []string
}

func newContentRules(b *action.Builder, r *action.Route) (rules contentRules) {
	cfg := r.Config.Signal
	for _, pointer := range slices.Sorted(maps.Keys(cfg.When)) {
		rules.when = append(rules.when, condition{intake.ParsePointer(pointer), cfg.When[pointer]})
	}
	if cfg.Schema != "" {
		var err error
		rules.schema, err = lifecycle.Load(b.Parts, cfg.Schema, func() (*schema.Schema, error) { return schema.Load(cfg.Schema) })
		b.Faults.Add(r.Key+".signal.schema", err)
	}
	if cfg.ID != nil {
		rules.idField, rules.idHeader = intake.ParsePointer(cfg.ID.Field), []byte(cfg.ID.Header)
	}
	return rules
}

func (c *contentRules) findsIDs() bool { return len(c.idField)+len(c.idHeader) > 0 }
func (c *contentRules) filters() bool  { return len(c.when)+len(c.sources) > 0 }

// takes reports whether a signal that came in by one route gets to a.
func (a *enqueueAction) takes(signal []byte, entry *enqueueAction) bool {
	if a == entry {
		return true
	}
	for _, c := range a.content.when {
		if !c.holds(signal) {
			return false
		}
	}
	for _, source := range a.content.sources {
		if (source == entry || slices.Contains(entry.copies, source)) && source.takes(signal, entry) {
			return true
		}
	}
	return len(a.content.sources) == 0
}

func (c *condition) holds(signal []byte) bool {
	value := c.field.Find(signal)
	return value != nil && slices.ContainsFunc(c.values, func(want string) bool { return intake.HasText(value, want) })
}

// fieldID returns the id in a signal, or nothing unless that is a string or a number.
func (c *contentRules) fieldID(signal []byte) []byte {
	if len(c.idField) == 0 {
		return nil
	}
	if value := c.idField.Find(signal); len(value) > 0 && (value[0] == '"' || value[0] == '-' || value[0]-'0' <= 9) {
		return intake.Unquote(value)
	}
	return nil
}

// check returns why a signal with this id is invalid.
func (c *contentRules) check(signal, id []byte) error {
	switch {
	case len(id) > queue.MaxSenderID:
		return errLongID
	case !utf8.Valid(id):
		return errors.New("has an id that is not UTF-8")
	case c.schema != nil:
		return c.schema.Check(signal)
	}
	return nil
}

// selection holds the lists that content rules make for one request.
type selection struct {
	entries [][]byte
	text    []byte
}

var selections = sync.Pool{New: func() any { return new(selection) }}

func (s *selection) release() {
	if s != nil && cap(s.entries)*listEntrySize+cap(s.text) <= keptSelection {
		clear(s.entries)
		s.entries, s.text = s.entries[:0], s.text[:0]
		selections.Put(s)
	}
}

// list returns room for n entries.
func (s *selection) list(n int) [][]byte {
	start := len(s.entries)
	s.entries = slices.Grow(s.entries, n)[:start+n]
	return s.entries[start : start : start+n]
}

// place is where a group of signals stands in its request.
type place struct{ first, of int }

// addSelected adds those of sub's signals that a route takes, with their ids, unless one is refused.
func (all *submissions) addSelected(x *exchange.Exchange, to *enqueueAction, sub queue.Submission, at place) exchange.Outcome {
	rules, offered := &to.content, sub.Signals
	var header []byte
	if len(rules.idHeader) > 0 {
		header, _ = sub.Fields.Named(rules.idHeader)
		header = header[:min(len(header), queue.MaxSenderID+1)]
	}
	if err := all.makeLists(x, rules, &sub, len(header)); err != nil {
		to.queue.Reject(queue.BufferFull)
		return x.RefuseFault(err)
	}
	if rules.schema != nil {
		x.Task.Leave()
	}
	inspects := rules.filters() || rules.findsIDs() || rules.schema != nil
	for i, signal := range offered {
		if rules.filters() && !to.takes(signal, all.route) {
			continue
		}
		if len(signal) > to.rules.MaxSignal {
			to.queue.Reject(queue.TooLarge)
			return x.Refuse(exchange.BodyTooLarge, to.signalTooLarge(signal))
		}
		if !inspects {
			continue
		}
		id := rules.fieldID(signal)
		if len(header) > 0 {
			id = all.selection.headerID(header, at.first+i, at.of)
		}
		if err := rules.check(signal, id); err != nil {
			to.queue.Reject(queue.Invalid)
			return x.Refuse(exchange.Invalid, fmt.Errorf("signal %d of %d %w", at.first+i+1, at.of, err))
		}
		if rules.filters() {
			sub.Signals = append(sub.Signals, signal)
		}
		if rules.findsIDs() {
			sub.SenderIDs = append(sub.SenderIDs, id)
		}
	}
	all.add(to, sub)
	return exchange.Undecided
}

// makeLists gives sub empty lists in place of those that the rules fill. The request's end gives their memory back.
func (all *submissions) makeLists(x *exchange.Exchange, rules *contentRules, sub *queue.Submission, headerLen int) error {
	if !rules.filters() && !rules.findsIDs() {
		return nil
	}
	n := len(sub.Signals)
	if size := n * (2*listEntrySize + headerLen + idSuffixSize); size > buffer.ReadSize {
		if err := x.Req.Memory.Take(budget.Bodies, size); err != nil {
			return err
		}
	}
	if all.selection == nil {
		all.selection = selections.Get().(*selection)
	}
	if rules.filters() {
		sub.Signals = all.selection.list(n)
	}
	if rules.findsIDs() {
		sub.SenderIDs = all.selection.list(n)
	}
	return nil
}

func (s *selection) headerID(header []byte, index, of int) []byte {
	if of == 1 {
		return header
	}
	start := len(s.text)
	s.text = strconv.AppendInt(append(append(s.text, header...), '-'), int64(index), 10)
	return s.text[start:]
}
