package admin

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

// diskTimeout is how long a report waits for the sizes of the dead-letter files.
const diskTimeout = 100 * time.Millisecond

// Share is a pool's part of a route with a split.
type Share struct {
	Pool   string `json:"pool"`
	Weight int    `json:"weight"`
}

// describeRoutes adds what the config says of the routes.
func (r *Report) describeRoutes(cfg *config.Config) {
	r.Splits = map[string][]Share{}
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		for _, share := range route.Split {
			r.Splits[route.Name] = append(r.Splits[route.Name], Share{share.Pool, *share.Weight})
		}
		if r.Store != nil {
			r.Store.ForKeys = r.Store.ForKeys || route.Idempotency != nil
			r.Store.ForLimits = r.Store.ForLimits || route.RateLimit != nil && route.RateLimit.Shared
		}
	}
}

// letterFile is a dead-letter file that is not empty.
type letterFile struct {
	route, path string
	bytes       int64
}

// letterFinder looks at the disk aside, so that one that hangs does not fail /readyz.
type letterFinder struct {
	looking chan []letterFile // nil between looks
	found   []letterFile
}

func (f *letterFinder) find(queues []status.Queue, folder string) []letterFile {
	if f.looking == nil {
		looking := make(chan []letterFile, 1)
		f.looking = looking
		go func() { looking <- findLetters(queues, folder) }()
	}
	select {
	case f.found = <-f.looking:
		f.looking = nil
	case <-time.After(diskTimeout):
	}
	return f.found
}

// findLetters returns the files of the queues, and then those in the state folder that no queue names any more.
func findLetters(queues []status.Queue, folder string) (files []letterFile) {
	named := map[string]bool{}
	add := func(route, path string) {
		named[path] = true
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			files = append(files, letterFile{route, path, info.Size()})
		}
	}
	for i := range queues {
		if path, err := filepath.Abs(queues[i].DeadLetterFile); err == nil && queues[i].DeadLetterFile != "" {
			add(queues[i].Route, path)
		}
	}
	if folder == "" {
		return files
	}
	entries, _ := os.ReadDir(filepath.Join(folder, "dead-letter")) // most gateways have no such folder
	for _, entry := range entries {
		path := filepath.Join(folder, "dead-letter", entry.Name())
		if filepath.Ext(path) == ".ndjson" && !named[path] {
			add("dead-letter/"+entry.Name(), path)
		}
	}
	return files
}

// describeUndelivered says what became of the signals that gw no longer tries to send, and how to send them.
func (r *Report) describeUndelivered(files []letterFile) {
	r.Undelivered, r.Replays = map[string]string{}, map[string]string{}
	for i := range r.Queues {
		if q := &r.Queues[i]; q.DroppedInAll() > 0 {
			r.Undelivered[q.Route] = describeDrops(q)
		}
	}
	offer := func(key, text, source, flags string) {
		r.Undelivered[key] = strings.TrimSpace(r.Undelivered[key] + " " + text)
		if r.ReplayFolder != "" {
			r.Replays[key] = "gw replay " + shellWord(source) + " --into " + shellWord(r.ReplayFolder) + flags
		}
	}
	for _, f := range files {
		offer(f.route, fmt.Sprintf("%s of dead letters wait in %s.", humanize.IBytes(uint64(f.bytes)), f.path), f.path, "")
	}
	for _, o := range r.Orphans {
		offer("spool/"+o.Route, "Another route can take them: put its name for NAME.", o.Path, " --route NAME")
	}
}

func describeDrops(q *status.Queue) string {
	text := humanize.Comma(int64(q.DroppedInAll())) + " dropped since the start."
	lost := q.DeadLetterErrors + q.Dropped["damaged"]
	switch {
	case q.DeadLetterFile == "":
		return text + " They are lost: the route has no dead_letter file."
	case lost > 0:
		return fmt.Sprintf("%s %s of them are lost: no dead letter could be written.", text, humanize.Comma(int64(lost)))
	}
	return text
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
