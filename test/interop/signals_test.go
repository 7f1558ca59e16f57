package interop

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// signalExample returns the path of an example's config, moved to loopback and to this sink.
func signalExample(t *testing.T, name, sink string) string {
	t.Helper()
	example, err := os.ReadFile(filepath.Join("../../examples", name, "gw.yaml"))
	gwtest.Must(t, err)
	text := regexp.MustCompile(`address: \S+`).ReplaceAllString(string(example), "address: 127.0.0.1:0")
	text = regexp.MustCompile(`endpoints: \[.*\]`).ReplaceAllString(text, "endpoints: ["+sink+"]")
	return gwtest.File(t, "gw.yaml", text+"admin: {address: 127.0.0.1:0}\n")
}

// pendingSignals is the sum over all routes.
func (g *gateway) pendingSignals(t *testing.T) (sum int) {
	t.Helper()
	series := regexp.MustCompile(`(?m)^gw_signals_pending\{.*\} (\S+)`).FindAllStringSubmatch(get(t, "http://"+g.admin+"/metrics"), -1)
	if series == nil {
		t.Fatal("/metrics has no gw_signals_pending")
	}
	for _, match := range series {
		n, err := strconv.ParseFloat(match[1], 64)
		gwtest.Must(t, err)
		sum += int(n)
	}
	return sum
}

type deadLetter struct{ Signal, Answer string }

// deadLetters returns those of a route, from the default state_dir of a config.
func deadLetters(t *testing.T, config, route string) (letters []deadLetter) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(strings.TrimSuffix(config, ".yaml")+".state", "dead-letter", route+".ndjson"))
	if !errors.Is(err, fs.ErrNotExist) {
		gwtest.Must(t, err)
	}
	for line := range bytes.Lines(text) {
		var letter deadLetter
		gwtest.Must(t, json.Unmarshal(line, &letter))
		letters = append(letters, letter)
	}
	return letters
}
