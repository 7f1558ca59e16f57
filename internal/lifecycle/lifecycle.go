// Package lifecycle hands what runs (sockets, pools, queues, counters) from one
// config to the next. A config declares its parts in a Set. A part with the type
// and name of one that runs takes that one over, and the others are opened.
// What no later config declares is closed after its last user.
package lifecycle

import (
	"reflect"
	"sync/atomic"

	"github.com/gw/gw/internal/observe/status"
)

// Part declares something that outlives reloads. Only Name is required.
// A Set may declare a part many times: all get one value, each Use is called,
// and the other functions are those of the declaration that has Open.
type Part[T any] struct {
	// Name must come from the config's own words, never from a position in it.
	Name string
	// Open makes the part, unless it already runs. It must take no request or
	// signal before Use, since the failure of another Open closes it again.
	Open func() (T, error)
	// Prepare is called once all parts are open, whether this one was opened or
	// already ran. It gets ready what this config adds to the part, and may refuse the config.
	Prepare func(T) error
	// Unprepare undoes Prepare on a part that already ran, when the config is refused after all.
	Unprepare func(T)
	// Update is called before Use if the part already ran, and so was not opened.
	Update func(T)
	// Use gives the part its settings and its users. It cannot fail. It is
	// called in the order of declaration, once all parts are open.
	Use func(T)
	// Report adds the part's state to a snapshot, from any goroutine.
	Report func(T, *status.Snapshot)

	// Leave is called at once when a reload or a drain leaves the part without a
	// config. It must not wait. Unless Final is set, a later config that declares the
	// part again before Close takes it back.
	Leave func(T)
	Final bool
	// Idle, if set, marks a part with a backlog. Such a part is reported, and not
	// closed, until it is idle; and it closes before the parts that it may use.
	Idle func(T) bool
	// Close is called once, beside that of other parts.
	Close func(T)
}

// Set is the parts of one config. Declaring them starts nothing.
type Set struct {
	// Users counts the requests that may still reach for a part. It stands apart,
	// so that a request that holds it keeps no config in memory.
	Users *atomic.Int64

	declared []declaration
	kept     []*Group
	loaded   map[key]loaded
	loads    int // the calls of Load
}

// NewSet returns an empty set.
func NewSet() *Set { return &Set{Users: new(atomic.Int64)} }

// Declare adds a part to a set.
func Declare[T any](s *Set, part Part[T]) { s.declared = append(s.declared, &declared[T]{Part: part}) }

// Use has the value of a part, which another declaration opens, stored in to.
func Use[T any](s *Set, name string, to *T) {
	Declare(s, Part[T]{Name: name, Use: func(value T) { *to = value }})
}

type key struct {
	kind reflect.Type
	name string
}

// declaration is a Part of any type, with its value once that is known.
type declaration interface {
	key() key
	opens() bool
	open() error
	prepare() error
	unprepare()
	takeOver(running declaration)
	use()
	report(*status.Snapshot)
	leave()
	final() bool
	hasBacklog() bool
	idle() bool
	close()
}

type declared[T any] struct {
	Part[T]
	value  T
	opened bool
}

func (d *declared[T]) key() key         { return key{reflect.TypeFor[T](), d.Name} }
func (d *declared[T]) opens() bool      { return d.Open != nil }
func (d *declared[T]) final() bool      { return d.Final }
func (d *declared[T]) hasBacklog() bool { return d.Idle != nil }
func (d *declared[T]) idle() bool       { return d.Idle == nil || d.Idle(d.value) }
func (d *declared[T]) leave()           { d.call(d.Leave) }
func (d *declared[T]) close()           { d.call(d.Close) }

func (d *declared[T]) takeOver(running declaration) { d.value = running.(*declared[T]).value }

func (d *declared[T]) open() (err error) {
	d.value, err = d.Open()
	d.opened = true
	return err
}

func (d *declared[T]) prepare() error {
	if d.Prepare == nil {
		return nil
	}
	return d.Prepare(d.value)
}

func (d *declared[T]) unprepare() {
	if !d.opened {
		d.call(d.Unprepare)
	}
}

func (d *declared[T]) use() {
	if !d.opened {
		d.call(d.Update)
	}
	d.call(d.Use)
}

func (d *declared[T]) report(s *status.Snapshot) {
	if d.Report != nil {
		d.Report(d.value, s)
	}
}

func (d *declared[T]) call(f func(T)) {
	if f != nil {
		f(d.value)
	}
}
