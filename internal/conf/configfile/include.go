package configfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/yamltext"
)

const maxIncludedFiles = 10_000

// includer joins the pools and routes of other files to a root.
type includer struct {
	*decoder
	root   *yamltext.Node
	budget yamltext.Budget
	bytes  int // of the files so far
	seen   map[string]bool
}

// include returns root with the files that it names in place of its include key.
// ok is false if one cannot be read, since faults would follow from all that it lacks.
func (d *decoder) include(root *yamltext.Node, text string) (joined *yamltext.Node, ok bool) {
	at := entryIndex(root, "include")
	if at < 0 {
		return root, true
	}
	entry := root.Entries[at]
	in := includer{
		decoder: d, root: &yamltext.Node{Kind: root.Kind, Position: root.Position, Entries: slices.Delete(slices.Clone(root.Entries), at, at+1)},
		bytes: len(text), seen: map[string]bool{d.sources[root.File]: true},
	}
	_ = in.budget.Take(root) // alone, it has fitted
	d.positions["include"] = entry.Position
	if again := entryIndex(in.root, "include"); again >= 0 {
		d.reportRepeat(in.root.Entries[again].Position, "include", entry.Position)
	}
	var patterns []string
	if entry.Value.Kind != yamltext.Null {
		d.value("include", entry.Value, reflect.ValueOf(&patterns).Elem(), "")
	}
	if len(d.faults) > 0 {
		return nil, false
	}
	for i, pattern := range patterns {
		key := "include[" + strconv.Itoa(i) + "]"
		if err := in.addPattern(pattern); err != nil {
			d.fail(key, "%v", err)
			break
		}
	}
	return in.root, len(d.faults) == 0
}

func entryIndex(n *yamltext.Node, name string) int {
	return slices.IndexFunc(n.Entries, func(e yamltext.Entry) bool { return e.Name == name })
}

func (in *includer) addPattern(pattern string) error {
	const wildcards = "*?["
	folder, name := filepath.Split(pattern)
	switch _, err := filepath.Match(name, ""); {
	case name == "":
		return errors.New("must name files, such as conf.d/*.yaml")
	case strings.ContainsAny(folder, wildcards):
		return errors.New("only the file's name can have a wildcard; list each folder")
	case err != nil:
		return err
	}
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(filepath.Dir(in.root.File), folder)
	}
	if !strings.ContainsAny(name, wildcards) {
		return in.addFile(filepath.Join(folder, name))
	}
	list := func() ([]string, error) { return matchingFiles(folder, name) }
	if in.opts.OnPattern != nil {
		in.opts.OnPattern(list)
	}
	paths, err := list()
	for i := 0; err == nil && i < len(paths); i++ {
		err = in.addFile(paths[i])
	}
	return err
}

// matchingFiles is in name order. Unlike filepath.Glob it fails on a folder that
// it cannot read, whose routes may be guards, and it passes over an editor's hidden files.
func matchingFiles(folder, pattern string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		hidden := entry.Name()[0] == '.' && pattern[0] != '.'
		if matches, _ := filepath.Match(pattern, entry.Name()); matches && !hidden && !entry.IsDir() {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

// addFile reports the faults in a file itself, and returns only what ends the search.
func (in *includer) addFile(path string) error {
	absolute, err := filepath.Abs(path)
	if err != nil || in.seen[absolute] {
		return err
	}
	in.seen[absolute] = true
	if len(in.seen) > 1+maxIncludedFiles {
		return fmt.Errorf("a config includes at most %d files", maxIncludedFiles)
	}
	if in.opts.OnFile != nil {
		in.opts.OnFile(absolute)
	}
	text, err := yamltext.ReadFile(path, maxFileMiB)
	if err != nil {
		return err
	}
	in.bytes += len(text)
	if in.bytes > maxFileMiB<<20 {
		return fmt.Errorf("with %s, the config's files are larger than %dMiB together", path, maxFileMiB)
	}
	document, err := parseDocument(path, text)
	if faults, ok := errors.AsType[config.Errors](err); ok {
		in.faults = append(in.faults, faults...)
		return nil
	}
	if document == nil {
		return err
	}
	if fault := in.budget.Take(document); fault != nil {
		return fmt.Errorf("with %s, the config's files are too large together: %s", path, fault.Cause)
	}
	in.sources[path] = absolute
	in.join(document)
	return nil
}

func (in *includer) join(document *yamltext.Node) {
	if document.Kind != yamltext.Mapping {
		in.report(document.Position, "", "expected pools: or routes:, found "+fmt.Sprint(document.Kind))
		return
	}
	first := map[string]yamltext.Position{}
	for _, e := range document.Entries {
		kind, joins := map[string]yamltext.Kind{"pools": yamltext.Mapping, "routes": yamltext.List}[e.Name]
		switch {
		case first[e.Name].Line != 0:
			in.reportRepeat(e.Position, e.Name, first[e.Name])
		case isIgnored(e.Name):
		case !joins:
			in.report(e.Position, e.Name, "an included file has only pools and routes")
		default:
			in.append(e, kind)
		}
		first[e.Name] = e.Position
	}
}

// append adds the entries or items of e to those of the root's key of that name.
func (in *includer) append(e yamltext.Entry, kind yamltext.Kind) {
	at := entryIndex(in.root, e.Name)
	if at < 0 {
		at = len(in.root.Entries)
		in.root.Entries = append(in.root.Entries, yamltext.Entry{Name: e.Name, Position: e.Position, Value: &yamltext.Node{Kind: kind, Position: e.Position}})
	}
	own := &in.root.Entries[at]
	joined := &yamltext.Node{Kind: kind, Position: own.Value.Position, Items: own.Value.Items, Entries: own.Value.Entries}
	for _, part := range []yamltext.Entry{*own, e} {
		if found := part.Value.Kind; found != kind && found != yamltext.Blank && found != yamltext.Null {
			in.report(part.Position, e.Name, fmt.Sprintf("expected %s, found %s", kind, found))
		}
	}
	joined.Items, joined.Entries = append(joined.Items, e.Value.Items...), append(joined.Entries, e.Value.Entries...)
	own.Value = joined
	if len(joined.Items)+len(joined.Entries) > yamltext.MaxEntries {
		in.report(e.Position, e.Name, fmt.Sprintf("has more than %d entries over all files", yamltext.MaxEntries))
	}
}

var routeKey = regexp.MustCompile(`routes\[\d+\]`)

// locateRoutes adds its file and line to each route that a cause names, since the number counts through all files.
func (d *decoder) locateRoutes(cause string) string {
	if len(d.sources) == 1 {
		return cause
	}
	return routeKey.ReplaceAllStringFunc(cause, func(key string) string {
		at := d.position(key)
		return fmt.Sprintf("%s at %s:%d", key, at.File, at.Line)
	})
}
