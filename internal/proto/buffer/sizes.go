package buffer

import "strconv"

// PieceSize is the most of a stream that is read or copied at once where the budget is not asked first.
const PieceSize = 64 << 10

// The sizes that `make tune` sweeps. They are strings so that the linker can
// set them; they are no part of the config.
var (
	readSize     = "4096"
	copySize     = "131072"
	bufferedSize = "65536"
)

var (
	// ReadSize is the buffer that a connection starts with.
	ReadSize = parse(readSize)
	// CopySize is the buffer that a flowing body grows it to.
	CopySize = parse(copySize)
	// BufferedSize is the largest request body that is read whole before it is sent on.
	BufferedSize = parse(bufferedSize)
)

func parse(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		panic(err)
	}
	return n
}
