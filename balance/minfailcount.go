package balance

// leastFailed lists the members that are in and share the lowest fail count.
func (p *Picker) leastFailed() []int {
	var least []int
	for _, i := range p.in {
		if len(least) > 0 && p.members[i].FailCount < p.members[least[0]].FailCount {
			least = least[:0]
		}
		if len(least) == 0 || p.members[i].FailCount == p.members[least[0]].FailCount {
			least = append(least, i)
		}
	}
	return least
}

// pickMinFailCount takes the least failed in turn. Only a call that has tried
// them all pays for a search of the rest.
func (p *Picker) pickMinFailCount(skip func(int) bool) int {
	best := p.pickRoundRobin(skip)
	if best >= 0 {
		return best
	}
	for _, i := range p.in {
		if !skip(i) && (best < 0 || p.members[i].FailCount < p.members[best].FailCount) {
			best = i
		}
	}
	return best
}
