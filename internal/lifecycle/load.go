package lifecycle

import "reflect"

// loaded is what one call of a read function has returned.
type loaded struct {
	value any
	err   error
}

// Load calls read once for each type and name in a set, and gives every caller
// that result. So a file that many routes name is read and held once for each config.
func Load[T any](s *Set, name string, read func() (T, error)) (T, error) {
	k := key{reflect.TypeFor[T](), name}
	s.loads++
	result, ok := s.loaded[k]
	if !ok {
		result.value, result.err = read()
		if s.loaded == nil {
			s.loaded = map[key]loaded{}
		}
		s.loaded[k] = result
	}
	value, _ := result.value.(T)
	return value, result.err
}
