package h3

import "github.com/gw/gw/internal/proto/buffer"

// Section is a field block as it arrives.
type Section struct {
	Block *buffer.Buffer
	// Whole is also set, at once, for a block that is TooLarge.
	Whole, TooLarge bool
	begun           bool
}

// Release gives the block's bytes back.
func (s *Section) Release() {
	s.Block.Release()
	s.Block = nil
}

// Request sorts the bytes of a request's stream into head, body and trailers (RFC 9114, section 4.1).
type Request struct {
	// MaxBlock is the largest field block that is kept.
	MaxBlock int

	Head, Trailers Section
	// Data is the body that has arrived. Its user may take it, and leave nil.
	Data     *buffer.Buffer
	Received int64 // of the body, in all
	Ended    bool

	frames  frames
	section *Section // that the current frame fills, or nil
}

// Feed takes the next bytes of the stream.
func (r *Request) Feed(p []byte) *Violation {
	for len(p) > 0 {
		payload, rest, began := r.frames.cut(p)
		p = rest
		if began {
			if v := r.beginFrame(r.frames.left + uint64(len(payload))); v != nil {
				return v
			}
		}
		switch {
		case r.section != nil:
			r.section.Block = r.section.Block.Append(payload)
			if r.frames.left == 0 {
				r.section.Whole, r.section = true, nil
			}
		case r.frames.kind == FrameData && len(payload) > 0:
			r.Data = r.Data.Append(payload)
			r.Received += int64(len(payload))
		}
	}
	return nil
}

func (r *Request) beginFrame(size uint64) *Violation {
	switch kind := r.frames.kind; {
	case unknownFrame(kind):
	case r.Trailers.begun:
		return ErrFrameUnexpected
	case kind == FrameHeaders && r.Head.begun:
		r.beginSection(&r.Trailers, size)
	case kind == FrameHeaders:
		r.beginSection(&r.Head, size)
	case kind != FrameData || !r.Head.begun:
		return ErrFrameUnexpected
	}
	return nil
}

func (r *Request) beginSection(s *Section, size uint64) {
	s.begun = true
	if size > uint64(r.MaxBlock) {
		s.Whole, s.TooLarge = true, true
	} else {
		r.section = s
	}
}

// End takes the end of the stream.
func (r *Request) End() *Violation {
	if !r.frames.between() {
		return ErrFrame
	}
	r.Ended = true
	return nil
}

// Release gives all buffers back.
func (r *Request) Release() {
	r.Head.Release()
	r.Trailers.Release()
	r.Data.Release()
	r.Data = nil
}
