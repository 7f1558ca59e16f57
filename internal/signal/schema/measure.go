package schema

import "github.com/gw/gw/internal/signal/intake"

// size is that of a JSON text. An empty object or array counts as one value more.
type size struct{ depth, values, members int }

func measure(text []byte) (s size) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += max(len(intake.StringAt(text, i))-1, 0)
		case '{', '[':
			depth++
			s.depth = max(s.depth, depth)
			s.values++
		case '}', ']':
			depth--
		case ',':
			s.values++
		case ':':
			s.members++
		}
	}
	return s
}

// countMembers counts those of all objects in a decoded value.
func countMembers(value any) (n int) {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			n += 1 + countMembers(member)
		}
	case []any:
		for _, element := range value {
			n += countMembers(element)
		}
	}
	return n
}
