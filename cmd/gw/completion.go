package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each shell runs gw with COMP_LINE set, which kongplete reads.
var completions = map[string]string{
	"bash": "complete -C gw gw",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit && complete -C gw gw",
	"fish": "complete -f -c gw -a '(COMP_LINE=(commandline -cp) gw)'",
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completions[c.Shell])
	return err
}
