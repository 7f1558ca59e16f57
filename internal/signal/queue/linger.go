package queue

import (
	"cmp"
	"time"

	"github.com/gw/gw/internal/signal/spool"
)

// leastDiskLinger is the linger from which it is worth reading signals back, to spare their memory.
const leastDiskLinger = time.Second

// lingering is the newest stored signals of a route with no key, which wait on the disk alone
// until their batch is full or due. The queue's lock guards it.
type lingering struct {
	signals, bytes int
	oldest, due    time.Duration
	timer          *time.Timer // or nil
	// hasLingered stays set when a drain or a reload takes the linger away.
	hasLingered bool
}

// leaveOnDisk reports whether the signals of a chunk that was just written join those that linger.
func (q *Queue) leaveOnDisk(fresh *spool.Chunk) bool {
	b, cfg := &q.backlog, q.config()
	g := &b.lingering
	if cfg.Linger < leastDiskLinger || cfg.Key != "" || b.keeping || q.closing.Load() {
		return false
	}
	o, now, linger := q.originFor(nil), q.now(), min(cfg.Linger, noTTL)
	l := o.lanes[plainLane]
	if g.signals == 0 {
		g.oldest, g.due = now, now+linger
	}
	if l.waiting.len > 0 {
		g.due = min(g.due, l.waiting.head.accepted+linger, l.urgent)
	}
	b.spool.Offer(fresh, func(stored *spool.Signal) bool {
		g.signals++
		g.bytes += len(stored.Envelope) + len(stored.SenderID) + len(stored.Data)
		g.due = min(g.due, now+cmp.Or(stored.TTL, noTTL)/2)
		return false
	})
	room := o.emptyBatch()
	room.maxSignals -= g.signals
	room.maxBytes -= g.bytes + g.signals*room.framing
	hasBacklog := b.unloaded() > int64(g.signals)
	if hasBacklog || g.due <= now || l.fills(room) {
		g.signals, g.bytes = 0, 0
		return false
	}
	if g.timer == nil {
		g.timer = time.AfterFunc(never, q.onLingerDue)
	}
	g.timer.Reset(g.due - now)
	g.hasLingered = true
	return true
}

func (q *Queue) onLingerDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if g := &q.backlog.lingering; g.signals > 0 && g.due <= q.now() {
		q.endLingering()
	}
}

// endLingering has the signals that linger loaded.
func (q *Queue) endLingering() {
	g := &q.backlog.lingering
	g.signals, g.bytes = 0, 0
	if g.timer != nil {
		g.timer.Stop()
	}
	q.resumeLoading()
	if o := q.origins[""]; o != nil {
		o.wakeSender()
	}
}

// awaitsLoading reports whether the spool is about to add to the batch of a lane that lingers.
func (o *originQueue) awaitsLoading(l *lane) bool {
	q, b := o.queue, &o.queue.backlog
	lingers := q.config().Linger >= leastDiskLinger || b.lingering.hasLingered
	if !lingers || l.index != plainLane || o.name != "" || q.config().Key != "" || b.keeping || l.blocked {
		return false
	}
	return b.unloaded() > 0 && b.cursors[plainLane].Number < b.spool.End() && !l.fills(o.emptyBatch())
}
