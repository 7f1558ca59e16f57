package statefun

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// The way to the target, from StateFun's request-reply.proto.
const (
	invocationField protowire.Number = 100 // ToFunction.invocation
	targetField     protowire.Number = 1   // InvocationBatchRequest.target
	namespaceField  protowire.Number = 1   // Address.namespace
	nameField       protowire.Number = 2   // Address.type
)

// level is the kind of message being read.
type level uint8

const (
	inToFunction level = iota
	inInvocation
	inAddress
)

// address names a function. Its bytes are borrowed from the message.
type address struct {
	namespace, name []byte
}

func readAddress(body []byte) (to address, ok bool) {
	ok = to.read(body, inToFunction)
	return to, ok && len(to.namespace) > 0 && len(to.name) > 0 && utf8.Valid(to.namespace) && utf8.Valid(to.name)
}

// read goes to the end of the message, as the function's own parser will:
// repeats of a message merge, and the last of a repeated string wins. State and
// arguments are stepped over unread.
func (a *address) read(message []byte, in level) bool {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 || !number.IsValid() {
			return false
		}
		message = message[n:]
		var value []byte
		if kind == protowire.BytesType {
			value, n = protowire.ConsumeBytes(message)
		} else {
			n = protowire.ConsumeFieldValue(number, kind, message)
		}
		if n < 0 {
			return false
		}
		message = message[n:]
		switch {
		case kind != protowire.BytesType: // an unknown field, whatever its number
		case in == inToFunction && number == invocationField, in == inInvocation && number == targetField:
			if !a.read(value, in+1) {
				return false
			}
		case in == inAddress && number == namespaceField:
			a.namespace = value
		case in == inAddress && number == nameField:
			a.name = value
		}
	}
	return true
}
