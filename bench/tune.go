package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const sizesPackage = "github.com/gw/gw/internal/proto/buffer"

// knob is a setting to sweep: a key of a signal block, or a variable of
// sizesPackage that the linker sets.
type knob struct {
	name   string
	linked bool
	values []int
}

var knobs = []knob{
	{"max_batch", false, []int{16, 64, 256, 1024}},
	{"max_batch_bytes", false, []int{32 * kib, 64 * kib, 256 * kib, mib}},
	{"concurrency", false, []int{1, 4, 16, 64}},
	{"read", true, []int{2 * kib, 4 * kib, 16 * kib, 64 * kib}},
	{"copy", true, []int{32 * kib, 64 * kib, 128 * kib, 256 * kib}},
	{"buffered", true, []int{4 * kib, 16 * kib, 64 * kib, 256 * kib}},
}

// payload gives the sizes of bodies, sent in turn. A command's response is as large as its request.
type payload struct {
	name              string
	commands, signals []int
}

var (
	mixed = payload{"mixed",
		append(slices.Repeat([]int{smallBody}, 14), 2*kib, 2*kib, 8*kib, 8*kib, 32*kib, 128*kib),
		append(slices.Repeat([]int{smallBody}, 14), kib, kib, kib, 4*kib, 4*kib, 24*kib)}
	payloads = []payload{{"small", []int{smallBody}, []int{smallBody}}, mixed, {"large", []int{512 * kib}, []int{16 * kib}}}
)

func (p payload) commandCalls() (calls []call) {
	for _, size := range p.commands {
		calls = append(calls, exchange(size, size))
	}
	return calls
}

func (p payload) signalCalls() (calls []call) {
	for _, size := range p.signals {
		calls = append(calls, call{path: smallSignal.path, size: size})
	}
	return calls
}

func (k knob) label(v int) string {
	if k.values[0] >= kib {
		return strconv.Itoa(v/kib) + "KiB"
	}
	return strconv.Itoa(v)
}

// sweep makes a scenario of k and p; bins holds a build for each linked value.
func (k knob) sweep(p payload, bins map[string]string) scenario {
	s := scenario{name: k.name + "-" + p.name, about: fmt.Sprintf("%s, %s queued signals", k.name, p.name), judge: cpu}
	// One endpoint that takes a millisecond, so that concurrency and batch size matter.
	s.setup = setup{signals: true, ack: "queued", endpoints: []behaviour{{delay: time.Millisecond}}, load: load{calls: p.signalCalls()}}
	if k.linked {
		s.about, s.setup = fmt.Sprintf("%s size, %s commands", k.name, p.name), setup{load: load{calls: p.commandCalls()}}
	}
	for _, v := range k.values {
		s.contestants = append(s.contestants, contestant{k.label(v), "gw", func(s *setup) {
			if k.linked {
				s.bin = bins[k.name+k.label(v)]
			} else {
				s.edit = func(c *gwConfig) { c.signal[k.name] = v }
			}
		}, k.label(k.values[0])})
	}
	return s
}

// tune builds gw from the working tree and sweeps each knob with the others at their defaults.
func tune(r *rig) error {
	r.report.Sweep = true
	var all []scenario
	swept, loads, bins := slices.Clone(knobs), payloads, map[string]string{}
	if r.quick {
		loads = []payload{mixed}
	}
	for i, k := range swept {
		swept[i].values = k.values[:r.size(len(k.values), 2)]
		for _, p := range loads {
			all = append(all, swept[i].sweep(p, bins))
		}
	}
	chosen, chosenChecks, err := choose(r.options, all, []check{{"burst", "Mixed sizes, and a burst of large bodies", burst}})
	if err != nil {
		return err
	}
	r.gw, err = r.build(".", "gw", "")
	if err != nil {
		return err
	}
	symbols, err := output(exec.Command("go", "tool", "nm", r.gw))
	if err != nil {
		return err
	}
	for _, k := range swept {
		if !k.linked || !slices.ContainsFunc(chosen, func(s scenario) bool { return strings.HasPrefix(s.name, k.name+"-") }) {
			continue
		}
		// The linker ignores -X for a variable that is not there.
		variable := sizesPackage + "." + k.name + "Size"
		if !strings.Contains(symbols+"\n", " "+variable+"\n") {
			return fmt.Errorf("gw has no variable %s to set", variable)
		}
		for _, v := range k.values {
			name := k.name + k.label(v)
			bins[name], err = r.build(".", "gw-"+name, fmt.Sprintf("-X %s=%d", variable, v))
			if err != nil {
				return err
			}
		}
	}
	if err := r.needGW(); err != nil {
		return err
	}
	return r.runAll(chosen, chosenChecks)
}

// burst shows whether mixed sizes defeat the buffer pools, and whether the
// memory of a burst of large bodies is given back while small ones go on.
func burst(t *trial) error {
	p, err := t.startGW(setup{ack: "queued", load: load{calls: append(mixed.commandCalls(), mixed.signalCalls()...)}})
	if err != nil {
		return err
	}
	if _, err := p.drive(p.load, time.Second); err != nil {
		return err
	}
	before, err := p.measure()
	if err != nil {
		return err
	}
	t.found("Allocations per request, mixed sizes", before[allocs], "")
	usual := t.megabytes("VmRSS")
	t.found("RSS before the burst", usual, "MB")
	large := load{connections: 256, calls: []call{exchange(60*kib, 60*kib), exchange(mib, mib), {path: smallSignal.path, size: 200 * kib}}}
	if _, err := p.drive(large, t.duration); err != nil {
		return err
	}
	peak := t.megabytes("VmHWM")
	t.found("Peak RSS", peak, "MB")
	// Only a collection empties a pool, and with no allocation one comes every two minutes.
	step, patience := time.Duration(t.size(10, 1))*time.Second, time.Duration(t.size(360, 1))*time.Second
	var calm time.Duration
	for ; calm < patience && t.megabytes("VmRSS") > usual+(peak-usual)/4; calm += step {
		if _, err := p.drive(load{calls: []call{smallCommand, smallSignal}}, step); err != nil {
			return err
		}
	}
	t.found("Small bodies after it, for", calm.Seconds(), "s")
	t.found("RSS then", t.megabytes("VmRSS"), "MB")
	after, err := p.measure()
	t.found("Allocations per request, mixed sizes again", after[allocs], "")
	return err
}
