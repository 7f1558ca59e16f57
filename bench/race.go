package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

func race(r *rig) error {
	chosen, chosenChecks, err := choose(r.options, scenarios, checks)
	if err != nil {
		return err
	}
	if len(chosenChecks) > 0 || slices.ContainsFunc(chosen, scenario.hasGW) {
		if err := r.needGW(); err != nil {
			return err
		}
	}
	return r.runAll(chosen, chosenChecks)
}

var groups = strings.NewReplacer("headline", strings.Join(headline, ","), "targets", strings.Join(targets, ","))

// choose applies -scenarios and -contestants. A word before a hyphen stands
// for all that start with it: commands is commands-64 and commands-256.
func choose(o options, scenarios []scenario, checks []check) (chosen []scenario, chosenChecks []check, err error) {
	known, wanted := names(scenarios, checks), map[string]bool{}
	for _, word := range splitList(groups.Replace(o.scenarios)) {
		found := false
		for _, name := range known {
			if word == "all" || word == name || strings.HasPrefix(name, word+"-") {
				wanted[name], found = true, true
			}
		}
		if !found {
			return nil, nil, fmt.Errorf("unknown scenario %q; there are: all, %s", word, strings.Join(known, ", "))
		}
	}
	only, seen := splitList(o.contestants), map[string]bool{"gw": true}
	for _, s := range scenarios {
		s.contestants = slices.DeleteFunc(slices.Clone(s.contestants), func(c contestant) bool {
			seen[c.name], seen[c.program] = true, true
			return len(only) > 0 && !slices.Contains(only, c.name) && !slices.Contains(only, c.program)
		})
		if wanted[s.name] && len(s.contestants) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, name := range only {
		if !seen[name] {
			return nil, nil, fmt.Errorf("unknown contestant %q", name)
		}
	}
	for _, c := range checks {
		if wanted[c.name] && (len(only) == 0 || slices.Contains(only, "gw")) {
			chosenChecks = append(chosenChecks, c)
		}
	}
	if len(chosen)+len(chosenChecks) == 0 {
		err = errors.New("-scenarios and -contestants leave nothing to run")
	}
	return chosen, chosenChecks, err
}

// runAll goes on after a failure, and saves the results after each step.
func (r *rig) runAll(scenarios []scenario, checks []check) error {
	var needed []string
	_, noTraefik := exec.LookPath("traefik")
	for i, s := range scenarios {
		if noTraefik != nil && !slices.Contains(splitList(r.contestants), "traefik") {
			scenarios[i].contestants = slices.DeleteFunc(s.contestants, func(c contestant) bool { return c.program == "traefik" })
		}
		needed = append(needed, s.setup.tool)
		for _, c := range scenarios[i].contestants {
			needed = append(needed, c.program)
		}
	}
	slices.Sort(needed)
	if err := r.need(slices.Compact(needed)...); err != nil {
		return err
	}
	var failures []error
	note := func(name string, err error) {
		if err != nil {
			progress("%s FAILED", name)
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		failures = append(failures, r.report.save(r.json))
	}
	for i, s := range scenarios {
		if r.ctx.Err() == nil {
			progress("[%d/%d] %s: %s", i+1, len(scenarios)+len(checks), s.name, s.about)
			note(s.name, r.runScenario(s))
		}
	}
	for i, c := range checks {
		if r.ctx.Err() == nil {
			progress("[%d/%d] %s: %s", len(scenarios)+i+1, len(scenarios)+len(checks), c.name, c.about)
			note(c.name, r.runCheck(c))
		}
	}
	if r.ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return errors.Join(failures...)
}

func (s scenario) hasGW() bool {
	return slices.ContainsFunc(s.contestants, func(c contestant) bool { return c.program == "gw" })
}

func (s scenario) setupFor(c contestant) setup {
	if c.vary != nil {
		c.vary(&s.setup)
	}
	return s.setup
}

// runScenario runs the rounds. Each starts with another contestant, so that a
// drift of the machine falls on all alike. A contestant stays up between
// rounds, unless the scenario wants a cold start.
func (r *rig) runScenario(s scenario) error {
	if s.setup.unpinned {
		if err := r.moveTo(r.allCPUs); err != nil {
			return err
		}
		defer r.moveTo(r.loadCPU) //nolint:errcheck // it has worked before
	}
	n := len(s.contestants)
	rows, proxies, failures := make([]row, n), make([]*proxy, n), make([]error, n)
	for turn := range r.rounds * n {
		round := turn / n
		i := (turn + round) % n
		c := s.contestants[i]
		if failures[i] != nil {
			continue
		}
		var err error
		if proxies[i] == nil {
			proxies[i], err = r.startWarm(c.program, s.setupFor(c))
		}
		if p := proxies[i]; err == nil {
			var f figures
			if f, err = p.measure(); err == nil {
				rows[i].Rounds = append(rows[i].Rounds, f)
				progress("  round %d/%d  %-14s %s: %s; %.0f errors", round+1, r.rounds, c.name, headings[s.judge], number(f[s.judge]), f[errorCount])
			}
			if err == nil && round == r.rounds-1 && p.admin != "" && (p.tlsIn || p.streams > 0) {
				f[steadyAllocs], err = p.steadyAllocations()
			}
			if err = p.explain(err); err != nil || p.startsCold() || round == r.rounds-1 {
				p.stop()
				proxies[i] = nil
			}
		}
		if err != nil {
			failures[i] = fmt.Errorf("%s: %w", c.name, err)
		}
	}
	result := result{Name: s.name, About: s.about, Judge: s.judge, Seconds: r.duration.Seconds()}
	for i, c := range s.contestants {
		if failures[i] == nil {
			result.Rows = append(result.Rows, row{c.name, c.program, c.against, medians(rows[i].Rounds), rows[i].Rounds})
			if c.program == "gw" && r.profile != "" && s.judge != goodput {
				failures[i] = r.saveProfile(s.name+"-"+c.name, s.setupFor(c))
			}
		}
	}
	if len(result.Rows) > 0 {
		r.report.Scenarios = append(r.report.Scenarios, result)
	}
	return errors.Join(failures...)
}

func (s setup) startsCold() bool { return s.faults || s.offered > 0 }

func (r *rig) startWarm(program string, s setup) (*proxy, error) {
	s.connections = min(s.connections, r.room())
	if r.quick && s.tlsIn {
		s.connections = 8 // on a busy machine, more handshakes would take up the whole run
	}
	p, err := r.start(program, s)
	if err != nil || s.startsCold() || s.steady || r.quick {
		return p, err
	}
	if _, err = p.drive(p.load, time.Second); err == nil {
		_, err = p.read()
	}
	if err != nil {
		defer p.stop()
		return nil, p.explain(err)
	}
	return p, nil
}

// room is how many calls a proxy can hold, at two descriptors each.
func (r *rig) room() int { return (r.descriptors - 200) / 2 }
