package configfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/yamltext"
)

const maxIncludedFiles = 10_000

// source is one file of a config. The trees of all are joined as if the files
// were written one after another, so a line's number also tells its file.
type source struct {
	path, dir   string
	linesBefore int
}

type sources []source

func (s sources) at(line int) source {
	return s[max(0, sort.Search(len(s), func(i int) bool { return s[i].linesBefore >= line })-1)]
}

// locate returns the file that has a line of the joined tree, and its number there.
func (s sources) locate(line int) (path string, number int) {
	file := s.at(line)
	return file.path, line - file.linesBefore
}

// includer joins the pools and routes of other files to a root.
type includer struct {
	*decoder
	root         *yamltext.Node
	budget       yamltext.Budget
	lines, bytes int // of the files so far
	seen         map[string]bool
}

// include returns root with the files that it names in place of its include key.
// ok is false if one cannot be read, since faults would follow from all that it lacks.
func (d *decoder) include(root *yamltext.Node, text string) (joined *yamltext.Node, ok bool) {
	at := entryIndex(root, "include")
	if at < 0 {
		return root, true
	}
	entry, first := root.Entries[at], d.sources[0]
	in := includer{
		decoder: d, root: &yamltext.Node{Kind: root.Kind, Line: root.Line, Entries: slices.Delete(slices.Clone(root.Entries), at, at+1)},
		lines: strings.Count(text, "\n") + 1, bytes: len(text), seen: map[string]bool{filepath.Join(first.dir, filepath.Base(first.path)): true},
	}
	_ = in.budget.Take(root) // alone, it has fitted
	d.lines["include"] = entry.Line
	if again := entryIndex(in.root, "include"); again >= 0 {
		d.reportRepeat(in.root.Entries[again].Line, "include", entry.Line)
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
		folder = filepath.Join(filepath.Dir(in.sources[0].path), folder)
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
	yamltext.MoveDown(document, in.lines)
	in.sources = append(in.sources, source{path: path, dir: filepath.Dir(absolute), linesBefore: in.lines})
	in.lines += strings.Count(text, "\n") + 1
	in.join(document)
	return nil
}

func (in *includer) join(document *yamltext.Node) {
	if document.Kind != yamltext.Mapping {
		in.report(document.Line, "", "expected pools: or routes:, found "+fmt.Sprint(document.Kind))
		return
	}
	first := map[string]int{}
	for _, e := range document.Entries {
		kind, joins := map[string]yamltext.Kind{"pools": yamltext.Mapping, "routes": yamltext.List}[e.Name]
		switch {
		case first[e.Name] != 0:
			in.reportRepeat(e.Line, e.Name, first[e.Name])
		case isIgnored(e.Name):
		case !joins:
			in.report(e.Line, e.Name, "an included file has only pools and routes")
		default:
			in.append(e, kind)
		}
		first[e.Name] = e.Line
	}
}

// append adds the entries or items of e to those of the root's key of that name.
func (in *includer) append(e yamltext.Entry, kind yamltext.Kind) {
	at := entryIndex(in.root, e.Name)
	if at < 0 {
		at = len(in.root.Entries)
		in.root.Entries = append(in.root.Entries, yamltext.Entry{Name: e.Name, Line: e.Line, Value: &yamltext.Node{Kind: kind, Line: e.Line}})
	}
	own := &in.root.Entries[at]
	joined := &yamltext.Node{Kind: kind, Line: own.Value.Line, Items: own.Value.Items, Entries: own.Value.Entries}
	for _, part := range []yamltext.Entry{*own, e} {
		if found := part.Value.Kind; found != kind && found != yamltext.Blank && found != yamltext.Null {
			in.report(part.Line, e.Name, fmt.Sprintf("expected %s, found %s", kind, found))
		}
	}
	joined.Items, joined.Entries = append(joined.Items, e.Value.Items...), append(joined.Entries, e.Value.Entries...)
	own.Value = joined
	if len(joined.Items)+len(joined.Entries) > yamltext.MaxEntries {
		in.report(e.Line, e.Name, fmt.Sprintf("has more than %d entries over all files", yamltext.MaxEntries))
	}
}

var routeKey = regexp.MustCompile(`routes\[\d+\]`)

// locateRoutes adds its file and line to each route that a cause names, since the number counts through all files.
func (d *decoder) locateRoutes(cause string) string {
	if len(d.sources) == 1 {
		return cause
	}
	return routeKey.ReplaceAllStringFunc(cause, func(key string) string {
		path, line := d.sources.locate(d.line(key))
		return fmt.Sprintf("%s at %s:%d", key, path, line)
	})
}
