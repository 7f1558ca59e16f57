// Package sizes holds the buffer sizes that `make tune` sweeps. They are
// strings so that the linker can set them; they are no part of the config.
package sizes

import "strconv"

var (
	read     = "4096"
	copy     = "65536" //nolint:revive // the name that bench passes to the linker
	buffered = "65536"
)

var (
	// Read is the buffer that a connection starts with.
	Read = parse(read)
	// Copy is the buffer that a flowing body grows it to.
	Copy = parse(copy)
	// Buffered is the largest request body that is read whole before it is sent on.
	Buffered = parse(buffered)
)

func parse(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		panic(err)
	}
	return n
}
