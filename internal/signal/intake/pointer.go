package intake

import (
	"strconv"
	"strings"
)

// Pointer is the steps of a JSON Pointer (RFC 6901).
type Pointer []string

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// ParsePointer reads a valid pointer, such as /user/id. The empty one has no steps.
func ParsePointer(text string) Pointer {
	steps := strings.Split(text, "/")[1:]
	for i, step := range steps {
		steps[i] = unescapeStep.Replace(step)
	}
	return steps
}

// Find returns the text of the value that p names in a valid JSON value, or nil.
// Of members with one name it takes the first.
func (p Pointer) Find(value []byte) []byte {
	i := p.locate(value, skipSpace(value, 0))
	if i >= len(value) {
		return nil
	}
	return value[i:skipValue(value, i)]
}

// StringAt returns the valid JSON string that starts at i, with its quotes.
func StringAt(b []byte, i int) []byte { return b[i:skipValue(b, i)] }

// locate returns the offset of what p names in the value that starts at i, or len(b).
func (p Pointer) locate(b []byte, i int) int {
	for _, step := range p {
		switch at(b, i) {
		case '{':
			i = findMember(b, i, step)
		case '[':
			i = findElement(b, i, step)
		default:
			return len(b)
		}
	}
	return i
}

// findMember returns the offset of a member's value, or len(b).
func findMember(b []byte, i int, name string) int {
	for i = skipSpace(b, i+1); at(b, i) == '"'; {
		end := skipValue(b, i)
		value := skipSpace(b, skipSpace(b, end)+1)
		if HasText(b[i:end], name) {
			return value
		}
		i = nextItem(b, value)
	}
	return len(b)
}

// findElement returns the offset of an array's element, or len(b).
func findElement(b []byte, i int, step string) int {
	if step == "" || strings.Trim(step, "0123456789") != "" || len(step) > 1 && step[0] == '0' {
		return len(b)
	}
	index, _ := strconv.Atoi(step) // too large a number is past the end too
	for i = skipSpace(b, i+1); i < len(b) && b[i] != ']'; index-- {
		if index == 0 {
			return i
		}
		i = nextItem(b, i)
	}
	return len(b)
}

// nextItem returns the offset of what follows the comma after a value, or len(b).
func nextItem(b []byte, value int) int {
	end := skipSpace(b, skipValue(b, value))
	if at(b, end) != ',' {
		return len(b)
	}
	return skipSpace(b, end+1)
}

func skipValue(b []byte, i int) (end int) {
	switch at(b, i) {
	case '"':
		end, _ = scanString(b, i)
	case '{', '[':
		end, _ = scanObject(b, i)
	default:
		for end = i; end < len(b) && strings.IndexByte(",]} \t\r\n", b[end]) < 0; {
			end++
		}
	}
	return end
}
