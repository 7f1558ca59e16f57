package filters

import (
	"slices"

	"github.com/gw/gw/internal/proto/wire"
)

// headerReader is a filter that acts on the client's headers, or passes them on.
type headerReader interface{ distrust(names []string) }

// Distrust names the headers of which no filter may take a client's own, since filters supply them.
func (c *Chain) Distrust(names []string) {
	for _, s := range c.Steps {
		if reader, ok := s.Filter.(headerReader); ok {
			reader.distrust(names)
		}
	}
}

// WithoutCredentials leaves out the headers that a client signs in with. It
// must send those itself, even if a filter replaces them.
func WithoutCredentials(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		kind := wire.KindOf([]byte(name))
		return kind == wire.Authorization || kind == wire.Cookie
	})
}

// HasName reports whether names has a header's name, in any spelling.
func HasName(names []string, header []byte) bool {
	return slices.ContainsFunc(names, func(name string) bool { return wire.SameVariable(header, name) })
}
