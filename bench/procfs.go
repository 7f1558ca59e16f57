package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is the unit of the times in /proc, the same on every Linux that Go supports.
const clockTick = 10 * time.Millisecond

// stat is what the suite takes from /proc/PID/stat.
type stat struct {
	zombie bool
	group  int
}

func readStat(pid int) (stat, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return stat{}, err
	}
	return parseStat(string(text))
}

func parseStat(text string) (stat, error) {
	// The second field is the program's name, which may hold spaces and brackets.
	f := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(f) < 3 {
		return stat{}, fmt.Errorf("short process stat %q", text)
	}
	group, err := strconv.Atoi(f[2])
	if err != nil {
		return stat{}, fmt.Errorf("process stat %q: %w", text, err)
	}
	return stat{f[0] == "Z", group}, nil
}

// processTime returns the CPU time of all threads of a process, to the nanosecond.
func processTime(pid int) (time.Duration, error) {
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &spent) // the id that clock_getcpuclockid makes
	return time.Duration(spent.Nano()), err
}

var started = time.Now()

// busyTime returns how long a core has not been idle, from some moment on. Linux samples
// the busy times at each tick, but counts the idle ones exactly.
func busyTime(core string) (time.Duration, error) {
	_, line, _ := strings.Cut(readText("/proc/stat"), "\ncpu"+core+" ")
	var user, nice, system, idle, waiting, interrupts, deferred, stolen int64
	_, err := fmt.Sscan(line, &user, &nice, &system, &idle, &waiting, &interrupts, &deferred, &stolen)
	return time.Since(started) - time.Duration(idle+waiting+stolen)*clockTick, err
}

// memory returns the bytes of a line of /proc/PID/status: VmRSS, or VmHWM for its peak.
func memory(pid int, name string) (float64, error) {
	text := field(readText(fmt.Sprintf("/proc/%d/status", pid)), name)
	kib, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("process %d has no %s: it has ended", pid, name)
	}
	return kib * 1024, nil
}

// groupMembers lists the living processes of a process group.
func groupMembers(group int) []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if s, err := readStat(pid); err == nil && s.group == group && !s.zombie {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// field returns the value of the first "name: value" line.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// readText returns a file's text, or nothing if it cannot be read.
func readText(name string) string {
	text, _ := os.ReadFile(name)
	return string(text)
}
