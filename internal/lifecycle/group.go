package lifecycle

import "slices"

// Group is the parts that one piece of a config has declared, such as a route.
type Group struct{ keys []key }

// Record returns the parts that declare adds to the set. It returns nil if declare
// calls Load, since what it has read may differ for the next config.
func (s *Set) Record(declare func()) *Group {
	first, loads := len(s.declared), s.loads
	declare()
	if s.loads != loads {
		return nil
	}
	g := new(Group)
	for _, d := range s.declared[first:] {
		if d.opens() && !slices.Contains(g.keys, d.key()) { // or it is for another declaration to keep
			g.keys = append(g.keys, d.key())
		}
	}
	return g
}

// Keep has the parts of a group run on as they are: none of their functions is
// called. The set in force must have recorded or kept the group.
func (s *Set) Keep(g *Group) { s.kept = append(s.kept, g) }

// markKept begins an install.
func (r *Registry) markKept(groups []*Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.installs++
	for _, g := range groups {
		for _, k := range g.keys {
			r.running[k].keptAt = r.installs
		}
	}
}

// ownerOf returns the declaration that has a part's value in this install, or nil.
func (r *Registry) ownerOf(k key, owners map[key]declaration) declaration {
	if owner := owners[k]; owner != nil {
		return owner
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.running[k]; e != nil && e.keptAt == r.installs {
		return e.declaration
	}
	return nil
}
