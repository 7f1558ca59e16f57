package filters

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/textfile"
)

// maxCredentialFileMiB bounds a file of tokens, passwords or secrets.
const maxCredentialFileMiB = 16

// loadFile is parseFile once for each config, however many routes name the file.
// kind tells the ways to parse apart.
func loadFile[T any](env *Env, kind, path string, maxMiB int, parse func(string) (T, error)) (T, error) {
	return loadText(env, env.Secrets, kind, path, maxMiB, parse)
}

// loadText is loadFile that asks held, unless that is nil, in place of the disk.
func loadText[T any](env *Env, held func(name string) []byte, kind, name string, maxMiB int, parse func(string) (T, error)) (T, error) {
	return lifecycle.Load(env.Parts, kind+" "+name, func() (T, error) {
		if held != nil {
			return parse(string(held(name)))
		}
		return parseFile(name, maxMiB, parse)
	})
}

// parseFile reads a text file, and names it in parse's error.
func parseFile[T any](path string, maxMiB int, parse func(string) (T, error)) (value T, err error) {
	text, err := textfile.Read(path, maxMiB)
	if err != nil {
		return value, err
	}
	if strings.Contains(text, "\x00") {
		err = errors.New("is not UTF-8 text; save it as UTF-8")
	} else {
		value, err = parse(text)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// entries yields the number and trimmed text of each line that is not blank or a comment.
func entries(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			// Files that were joined have a byte order mark at the start of each part.
			line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
			if line != "" && line[0] != '#' && !yield(number, line) {
				return
			}
		}
	}
}
