package server

import (
	"fmt"

	"github.com/gw/gw/internal/proto/buffer"
)

// ErrEvicted is the ErrSlow of an upload that was ended to make room.
var ErrEvicted = fmt.Errorf("%w, and others need its share of limits.buffer_bytes or its descriptor", ErrSlow)

// countedSize is what a buffer of a connection or stream counts as. A small one is
// part of what any request costs, and leaves the budget alone.
func countedSize(size int) int {
	if size <= buffer.ReadSize {
		return 0
	}
	return size
}
