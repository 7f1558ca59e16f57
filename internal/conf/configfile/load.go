// Package configfile reads a config from YAML or JSON, and says on which line
// each fault is. What the values may be is for package config to judge.
package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/statepath"
	"github.com/gw/gw/internal/conf/yamltext"
)

const (
	maxFileMiB = 16
	maxFaults  = 1000
)

// Options say how a file is read. The zero value is ready to use.
type Options struct {
	// Check judges the values. The default is Config.Validate.
	Check func(*config.Config) error
	// LookupEnv gives the values of ${VAR}. The default is os.LookupEnv.
	LookupEnv func(name string) (string, bool)
	// OnFile hears of each file that the config names for reading, before
	// Check runs, and even if the config has faults.
	OnFile func(path string)
	// OnPattern hears of each wildcard in include, as a function that lists its files.
	OnPattern func(list func() ([]string, error))
	// Warnings finds the warnings. The default is Config.Warnings.
	Warnings func(*config.Config) []config.Warning
	// OnWarning hears of each warning about a config that has no fault.
	OnWarning func(config.Warning)
}

// File is a config file with no fault.
type File struct {
	// Config has its variables filled in and its defaults set.
	Config *config.Config
	// Hide puts ${NAME} in place of what a variable holds, in a text made from Config.
	Hide func(text string) string

	sources    map[string]string
	root       *yamltext.Node
	references references
	lookup     func(name string) (string, bool)
}

// Load reads and checks the file at path. The error is a config.Errors in the order of the lines.
func Load(path string, opts Options) (*File, error) {
	text, err := yamltext.ReadFile(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	return parseFile(path, text, opts)
}

// Parse returns the config of a file that is already read, as UTF-8.
func Parse(path string, data []byte, opts Options) (*config.Config, error) {
	file, err := parseFile(path, string(data), opts)
	if err != nil {
		return nil, err
	}
	return file.Config, nil
}

// parseDocument returns nil for a file with none.
func parseDocument(path, text string) (*yamltext.Node, error) {
	documents, err := yamltext.Parse(path, text, yamltext.RefuseTags)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, config.Errors{{File: path, Line: documents[1].Line, Cause: "a second document starts here; a config is one document"}}
	}
	return documents[0], nil
}

func parseFile(path, text string, opts Options) (*File, error) {
	root, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, config.Errors{{File: path, Cause: "the file is empty"}}
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, config.Errors{{File: path, Cause: err.Error()}}
	}
	if opts.Check == nil {
		opts.Check = (*config.Config).Validate
	}
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	if opts.Warnings == nil {
		opts.Warnings = (*config.Config).Warnings
	}
	d := newDecoder(map[string]string{path: absolute}, root, opts)
	root, whole := d.include(root, text)
	if !whole {
		return nil, d.sortedFaults()
	}
	cfg := new(config.Config)
	d.value("", root, reflect.ValueOf(cfg).Elem(), "")
	if cfg.StateDir == "" {
		cfg.StateDir = statepath.Default(absolute)
	}
	cfg.Sources = slices.Sorted(maps.Values(d.sources))
	hide := d.references.hider(opts.LookupEnv)
	if !d.unread[""] {
		d.place(opts.Check(cfg), hide)
	}
	if len(d.faults) > 0 {
		return nil, d.sortedFaults()
	}
	cfg.SetDefaults()
	d.renameRoutes(cfg.Routes)
	if opts.OnWarning != nil {
		for _, warning := range opts.Warnings(cfg) {
			at := d.position(warning.Key)
			warning.File, warning.Line = at.File, at.Line
			warning.Cause = hide(d.locateRoutes(warning.Cause))
			opts.OnWarning(warning)
		}
	}
	return &File{Config: cfg, Hide: hide, sources: d.sources, root: root, references: d.references, lookup: opts.LookupEnv}, nil
}

// place gives each fault of a check its line, hides its variables, and leaves
// out those that only follow from a value that could not be read.
func (d *decoder) place(err error, hide func(string) string) {
	faults, ok := errors.AsType[config.Errors](err)
	if one, isOne := errors.AsType[config.Error](err); isOne {
		faults = config.Errors{one}
	} else if !ok && err != nil {
		faults = config.Errors{{Cause: err.Error()}}
	}
	holdsUnread := map[string]bool{}
	for key := range d.unread {
		holdsUnread[parent(key)] = true
	}
	for _, fault := range faults {
		fault.File, fault.Cause = hide(fault.File), hide(d.references.hideQuoted(fault.Key, fault.Cause))
		if fault.File == "" {
			if holdsUnread[fault.Key] || d.belowUnread(fault.Key) {
				continue
			}
			at := d.position(fault.Key)
			fault.File, fault.Line = at.File, at.Line
			fault.Cause = d.locateRoutes(fault.Cause)
		}
		d.faults = append(d.faults, fault)
	}
}

func (d *decoder) belowUnread(key string) bool {
	for key != "" && !d.unread[key] {
		key = parent(key)
	}
	return key != ""
}

// position returns that of key or, if the file lacks it, of the nearest key above.
func (d *decoder) position(key string) yamltext.Position {
	for d.positions[key].Line == 0 && key != "" {
		key = parent(key)
	}
	return d.positions[key]
}

func parent(key string) string {
	return key[:max(0, strings.LastIndexAny(key, ".["))]
}

func (d *decoder) sortedFaults() config.Errors {
	path, hide := d.positions[""].File, d.references.hider(d.opts.LookupEnv)
	for i := range d.faults { // a variable may be in the name of an included file
		if fault := &d.faults[i]; strings.HasPrefix(fault.Key, "include") {
			fault.Cause = hide(fault.Cause)
		} else if fault.File != path {
			fault.File = hide(fault.File)
		}
	}
	elsewhere := func(e config.Error) string { return strings.TrimPrefix(e.File, path) }
	slices.SortStableFunc(d.faults, func(a, b config.Error) int {
		return cmp.Or(cmp.Compare(elsewhere(a), elsewhere(b)), cmp.Compare(a.Line, b.Line))
	})
	if len(d.faults) > maxFaults {
		return append(d.faults[:maxFaults], config.Error{File: path, Cause: fmt.Sprintf("more faults follow these %d", maxFaults)})
	}
	return d.faults
}
