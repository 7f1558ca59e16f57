package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

type completionCommand struct{ Shell string }

// Each shell runs gw with COMP_LINE set.
var completions = map[string]string{
	"bash": "complete -C gw gw",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit && complete -C gw gw",
	"fish": "complete -f -c gw -a '(COMP_LINE=(commandline -cp) gw)'",
}

func (c *completionCommand) declare(line *commandLine) {
	line.describe("completion", "Print a line that sets up completion in a shell.")
	line.argument(&c.Shell, "shell", "bash, zsh or fish.")
	line.ValidArgsFunction = cobra.FixedCompletions(slices.Sorted(maps.Keys(completions)), cobra.ShellCompDirectiveNoFileComp)
}

// Validate implements validator.
func (c *completionCommand) Validate() error {
	if completions[c.Shell] == "" {
		return errors.New("give a shell: bash, zsh or fish")
	}
	return nil
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completions[c.Shell])
	return err
}

// complete prints the words that can stand at the cursor, which is at the end unless point says where.
func complete(line, point string) {
	if n, err := strconv.Atoi(point); err == nil && n > 0 && n < len(line) {
		line = line[:n]
	}
	words := strings.Fields(line + "|") // so that a word that is not yet begun counts
	last := len(words) - 1
	words[last] = strings.TrimSuffix(words[last], "|")
	var found strings.Builder
	parser := newParser()
	parser.SetArgs(append([]string{cobra.ShellCompNoDescRequestCmd}, words[1:]...))
	parser.SetOut(&found)
	// A line that is wrong has no completions, and cobra would write its complaint into it.
	_ = os.Stderr.Close()
	_ = parser.Execute()
	begun := words[last][strings.Index(words[last], "=")+1:]
	for word := range strings.Lines(found.String()) {
		if strings.HasPrefix(word, begun) && !strings.HasPrefix(word, ":") { // cobra's last line is for its own scripts
			fmt.Print(word)
		}
	}
}

func completeFiles(_ *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
	paths := pathsFrom(begun)
	if len(paths) == 1 && strings.HasSuffix(paths[0], "/") { // or the shell would end the word
		paths = append(paths, pathsFrom(paths[0])...)
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}

func pathsFrom(begun string) (paths []string) {
	dir, name := filepath.Split(begun)
	entries, _ := os.ReadDir(dir + ".") // a folder that cannot be read has no completions
	for _, entry := range entries {
		switch {
		case !strings.HasPrefix(entry.Name(), name):
		case entry.IsDir():
			paths = append(paths, dir+entry.Name()+"/")
		default:
			paths = append(paths, dir+entry.Name())
		}
	}
	return paths
}
