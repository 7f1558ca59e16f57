package proxy

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action/files"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/statedir"
)

// privateFiles collects, while a config is built, the paths that no files route may serve.
type privateFiles struct {
	paths      []string
	identified *files.Private
}

// privateFiles starts with those that the config names. Whatever reads a file that
// is named elsewhere, as in a StateFun module, adds it.
func (b *builder) privateFiles() *privateFiles {
	private, _ := lifecycle.Load(b.parts, "", func() (*privateFiles, error) {
		return &privateFiles{paths: slices.AppendSeq(b.stateFolders(), maps.Keys(b.cfg.PrivateFiles()))}, nil
	})
	return private
}

// stateFolders returns the state folder or, if a site lives in it, what gw keeps there.
func (b *builder) stateFolders() (folders []string) {
	holdsSite := slices.ContainsFunc(b.cfg.Routes, func(r config.Route) bool {
		return r.Files != nil && strings.HasPrefix(statedir.Resolve(r.Files.Dir)+"/", b.stateDir+"/")
	})
	if !holdsSite {
		return []string{b.stateDir}
	}
	for _, name := range []string{"acme", "spool", "dead-letter", "lock"} {
		folders = append(folders, filepath.Join(b.stateDir, name))
	}
	return folders
}

func (p *privateFiles) add(paths []string) { p.paths = append(p.paths, paths...) }

// identify is called when the config is put in force, and so has all paths.
func (p *privateFiles) identify() *files.Private {
	if p.identified == nil {
		p.identified = files.NewPrivate(p.paths)
	}
	return p.identified
}
