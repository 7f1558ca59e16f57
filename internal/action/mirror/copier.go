package mirror

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// copier makes the copies of one command. It is the exchange's Observer and,
// while a copy waits for the body, the command's Upload. It is pooled.
type copier struct {
	wire.Upload
	mirrors []*mirror
	begun   bool
	// unsent belongs to whoever reads the upload.
	unsent []unsentCopy
}

type unsentCopy struct {
	request *background.Request
	results *results
}

var copiers = sync.Pool{New: func() any { return new(copier) }}

func newCopier(mirrors []*mirror) *copier {
	c := copiers.Get().(*copier)
	c.mirrors = mirrors
	return c
}

// Sending implements exchange.Observer.
func (c *copier) Sending(x *exchange.Exchange) {
	if !c.begun { // or the command moves to another pool of a split
		c.begun = true
		for i, m := range c.mirrors {
			if m.drawn() {
				c.begin(x, i)
			}
		}
	}
	if command := &x.Command.Request; command.Upload == nil {
		c.send(nil)
	} else if len(c.unsent) > 0 {
		c.Upload, command.Upload = command.Upload, c
	}
}

func (c *copier) begin(x *exchange.Exchange, index int) {
	m := c.mirrors[index]
	if len(x.Req.Upgrade) > 0 {
		m.results.add(upgrade)
		return
	}
	if !x.Phases.MayCopyTo(index, m.host) {
		m.results.add(guarded)
		return
	}
	request, err := m.pool.Copy(x)
	if err != nil {
		m.results.add(resultOf(err))
		return
	}
	request.Head.Once = true
	if len(m.host) > 0 {
		request.Head.Host = m.host
	}
	request.Head.Fields = slices.DeleteFunc(request.Head.Fields, asksForReply)
	c.unsent = append(c.unsent, unsentCopy{request, m.results})
}

// asksForReply finds the fields with which a mirror's reply could reach the client.
func asksForReply(f wire.Field) bool {
	return wire.EqualFold(f.Name, "gw-wait-id") || wire.EqualFold(f.Name, "gw-reply-to")
}

// Next implements wire.Upload.
func (c *copier) Next(t *task.Task) ([]byte, error) {
	p, err := c.Upload.Next(t)
	c.unsent = slices.DeleteFunc(c.unsent, func(u unsentCopy) bool { return u.dropAfter(u.request.Append(p)) })
	if errors.Is(err, io.EOF) && len(c.unsent) > 0 {
		c.send(c.Trailers())
	}
	return p, err
}

// OverHTTP2 implements wire.MessageUpload.
func (c *copier) OverHTTP2() {
	if messages, ok := c.Upload.(wire.MessageUpload); ok {
		messages.OverHTTP2()
	}
}

// send follows the end of the body.
func (c *copier) send(trailers wire.Fields) {
	for _, u := range c.unsent {
		if !u.dropAfter(u.request.SetTrailers(trailers)) {
			u.request.Send(u.results)
		}
	}
	c.unsent = slices.Delete(c.unsent, 0, len(c.unsent))
}

// dropAfter gives up the copy if there is an error, and reports whether it did.
func (u unsentCopy) dropAfter(err error) bool {
	if err != nil {
		u.request.Drop()
		u.results.add(resultOf(err))
	}
	return err != nil
}

// Release implements exchange.Observer.
func (c *copier) Release() {
	for _, u := range c.unsent {
		u.request.Drop()
		u.results.add(cut)
	}
	*c = copier{unsent: slices.Delete(c.unsent, 0, len(c.unsent))}
	copiers.Put(c)
}
