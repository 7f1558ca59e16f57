package admin

import (
	"maps"
	"os"
	"testing"

	"github.com/gw/gw/internal/observe/status"
)

func TestReplayCommandsAreForFilesWithLettersAndCanBePasted(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	_ = os.Mkdir("dead-letter", 0o700)
	for name, text := range map[string]string{"it's $HOME": "{}", "replayed": "", "dead-letter/gone.ndjson": "{}"} {
		_ = os.WriteFile(name, []byte(text), 0o600)
	}
	r := Report{Snapshot: status.Snapshot{ReplayFolder: dir, Orphans: []status.Orphan{{Route: "old", Path: "/old"}}, Queues: []status.Queue{
		{Route: "events", DeadLetterFile: "it's $HOME"}, {Route: "clicks", DeadLetterFile: "replayed"},
	}}}
	r.describeUndelivered(findLetters(r.Queues, dir))
	want := map[string]string{
		"events":                  "gw replay '" + dir + `/it'\''s $HOME' --into ` + dir,
		"dead-letter/gone.ndjson": "gw replay " + dir + "/dead-letter/gone.ndjson --into " + dir,
		"spool/old":               "gw replay /old --into " + dir + " --route NAME",
	}
	if !maps.Equal(r.Replays, want) {
		t.Errorf("got %q\nwant %q", r.Replays, want)
	}
}
