package queue

// list is signals in order, linked through themselves.
type list struct {
	head, tail *signal
	len        int
}

func listOf(s *signal) list { return list{head: s, tail: s, len: 1} }

func (l *list) push(s *signal) { l.insertAfter(l.tail, s) }

// link returns what points to the signal after prev, or to the first if prev is nil.
func (l *list) link(prev *signal) **signal {
	if prev == nil {
		return &l.head
	}
	return &prev.next
}

func (l *list) after(prev *signal) *signal { return *l.link(prev) }

func (l *list) insertAfter(prev, s *signal) {
	link := l.link(prev)
	s.next, *link = *link, s
	if l.tail == prev {
		l.tail = s
	}
	l.len++
}

func (l *list) pop() *signal { return l.removeAfter(nil) }

// prepend puts the signals of front before those of l.
func (l *list) prepend(front list) {
	if front.len == 0 {
		return
	}
	if l.len == 0 {
		l.tail = front.tail
	}
	front.tail.next, l.head = l.head, front.head
	l.len += front.len
}

func (l *list) removeAfter(prev *signal) *signal {
	link := l.link(prev)
	s := *link
	*link, s.next = s.next, nil
	if l.tail == s {
		l.tail = prev
	}
	l.len--
	return s
}
