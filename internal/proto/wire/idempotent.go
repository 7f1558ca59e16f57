package wire

// Idempotent reports whether repeating the request is harmless (RFC 9110,
// section 9.2.2). A conditional write is not: once it has run, its repeat gets
// 412, and the client believes that nothing was written.
func (r *Request) Idempotent() bool {
	if r.Once {
		return false
	}
	switch string(r.Method) {
	case "PUT", "DELETE":
		return !r.conditional()
	}
	return r.Safe()
}

// Safe reports whether the method only reads (RFC 9110, section 9.2.1).
func (r *Request) Safe() bool {
	switch string(r.Method) {
	case "GET", "HEAD", "OPTIONS", "TRACE", "QUERY":
		return true
	}
	return false
}

// conditional looks for the preconditions of RFC 9110, section 13.1, that apply
// to a write, and for those of WebDAV (RFC 4918) and CalDAV (RFC 6638).
func (r *Request) conditional() bool {
	for _, name := range [...]string{"If-Match", "If-None-Match", "If-Unmodified-Since", "If", "If-Schedule-Tag-Match"} {
		for i := range r.Fields {
			if EqualFold(r.Fields[i].Name, name) {
				return true
			}
		}
	}
	return false
}
