package translate

import (
	"fmt"
	"maps"
	"testing"
)

func TestEachNamespaceHasItsShareOfALimit(t *testing.T) {
	saved := limits
	t.Cleanup(func() { limits = saved })
	paths := func(format string, count int) (all []string) {
		for n := range count {
			all = append(all, fmt.Sprintf(format, n))
		}
		return all
	}
	modest := newIngress("one/site", "", "h.test / a", "h.test /more b")
	for _, r := range []struct {
		unit  string
		limit int
		row
	}{
		{"routes", 6, row{
			objects:   []string{newIngress("two/many", "", paths("h%d.test / a", 9)...), modest, newIngress("one/admin", officeOnly, "h.test +/admin a")},
			responses: map[string]string{"http://h.test/more": "200 one/b", "http://h.test/admin": "403", "http://h2.test/": "200", "http://h3.test/": "404"},
			events:    []string{"many: its share of the limit of 6 routes"},
		}},
		{"routes", 4, row{
			objects:   []string{newIngress("one/site", "", "h.test / a", "- / a", "kept.test / a"), newIngress("one/admin", officeOnly, paths("h.test +/admin%d a", 4)...)},
			responses: map[string]string{"http://h.test/admin3": "404", "http://h.test/": "404", "http://kept.test/": "200", "http://other.test/": "200"},
			events:    []string{"admin: its share", "admin: a guard that does not fit"},
		}},
		{"routes", 2, row{ // one namespace alone, whose guard does not fit
			objects:   []string{newIngress("one/site", "", "h.test / a"), newIngress("one/admin", officeOnly, paths("h.test +/admin%d a", 3)...)},
			responses: map[string]string{"http://h.test/admin2": "404", "http://h.test/": "404"},
			events:    []string{"admin: its share", "admin: a guard that does not fit"},
		}},
		{"hosts", 2, row{ // one namespace alone, in several shards
			objects:   []string{newIngress("one/a", "", "a.test / a"), newIngress("one/b", "", "b.test / a"), newIngress("one/c", "", "c.test / a")},
			responses: map[string]string{"http://b.test/": "200", "http://c.test/": "404"},
			events:    []string{"c: 2 hosts"},
		}},
		{"hosts", 3, row{
			objects:   []string{newIngress("two/many", "", paths("h%d.test / a", 9)...), modest},
			responses: map[string]string{"http://h.test/": "200", "http://h1.test/": "200", "http://h2.test/": "404"},
			events:    []string{"many: 3 hosts"},
		}},
		{"pools", 2, row{
			objects:   []string{newIngress("two/many", "", "two.test / a", "two.test /more b"), newIngress("one/site", "", "h.test / a")},
			responses: map[string]string{"http://h.test/": "200", "http://two.test/": "200", "http://two.test/more": "503"},
			events:    []string{"many: 2 pools"},
		}},
	} {
		limits = maps.Clone(saved)
		limits[r.unit] = r.limit
		r.run(t)
	}
}
