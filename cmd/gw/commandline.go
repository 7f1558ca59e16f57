package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gw/gw/internal/suggest"
)

// A parser that calls methods by name, or a cobra with templates of its own, keeps the linker
// from dropping any unused method. That makes gw half as large again.

// command is one of gw's commands.
type command interface {
	// declare names the command, its arguments and its flags.
	declare(line *commandLine)
	Run() error
}

// validator is a command whose flags depend on each other.
type validator interface{ Validate() error }

// commandLine binds the words after a command's name to its fields.
type commandLine struct {
	*cobra.Command
	arguments []argument
}

type argument struct {
	name  string
	value *string
}

// usageError is a fault in the command line.
type usageError struct{ error }

func newCommandLine(c command) *cobra.Command {
	line := &commandLine{Command: &cobra.Command{ValidArgsFunction: cobra.NoFileCompletions}}
	line.Flags().SortFlags = false
	c.declare(line)
	line.RunE = func(_ *cobra.Command, args []string) error {
		if err := line.bind(c, args); err != nil {
			return usageError{err}
		}
		return c.Run()
	}
	return line.Command
}

func (l *commandLine) bind(c command, args []string) error {
	if len(args) > len(l.arguments) {
		if l.Flags().Changed("header") { // the argument may be a secret
			return errors.New("an argument too many; write a header in quotes, as -H 'Name: value'")
		}
		return fmt.Errorf("unexpected argument %s", args[len(l.arguments)])
	}
	for i, text := range args {
		*l.arguments[i].value = text
	}
	if v, ok := c.(validator); ok {
		if err := v.Validate(); err != nil {
			return err
		}
	}
	if len(args) < len(l.arguments) {
		return fmt.Errorf("expected <%s>", l.arguments[len(args)].name)
	}
	return nil
}

func (l *commandLine) describe(name, help string) { l.Use, l.Short, l.Long = name, help, help }

func (l *commandLine) argument(value *string, name, help string) {
	if len(l.arguments) == 0 {
		l.Long += "\n\nArguments:"
	}
	l.arguments = append(l.arguments, argument{name, value})
	l.Use += " <" + name + ">"
	l.Long += fmt.Sprintf("\n  %-10s %s", "<"+name+">", help)
}

// takes gives a declared flag the word that stands for its value in the help.
func (l *commandLine) takes(name, placeholder string) {
	flag := l.Flags().Lookup(name)
	flag.Value = &flagValue{Value: flag.Value, name: name, placeholder: placeholder}
	flag.DefValue = "" // the help says it in its own words
	if placeholder == "FILE" || placeholder == "STATE_DIR" {
		_ = l.RegisterFlagCompletionFunc(name, completeFiles) // the flag exists, and has none yet
	}
}

// text declares a flag with one value, whose default is the present one.
func (l *commandLine) text(value *string, name, placeholder, help string) {
	l.Flags().StringVar(value, name, *value, help)
	l.takes(name, placeholder)
}

// list declares a flag that may be repeated, or have commas.
func (l *commandLine) list(value *[]string, name, placeholder, help string) {
	l.Flags().Var((*commaList)(value), name, help)
	l.takes(name, placeholder+",...")
}

func (l *commandLine) configFlag(value *string) {
	l.Flags().StringVarP(value, "config", "c", *value, "The config file (default: "+defaultConfig+").")
	l.takes("config", "FILE")
}

func (l *commandLine) headerFlag(value *[]string, help string) {
	l.Flags().StringArrayVarP(value, "header", "H", nil, help)
	l.takes("header", "'NAME: VALUE'")
}

// commaList is not pflag's list, which is CSV and so drops all lines but the first.
type commaList []string

func (l *commaList) String() string { return strings.Join(*l, ",") }
func (*commaList) Type() string     { return "stringArray" }

func (l *commaList) Set(text string) error {
	*l = append(*l, strings.FieldsFunc(text, func(r rune) bool { return r == ',' })...)
	return nil
}

// flagValue refuses what pflag would take: a second value where one is held, and the next flag for a value.
type flagValue struct {
	pflag.Value
	name, placeholder string
	given             bool
}

func (v *flagValue) Type() string { return v.placeholder }

func (v *flagValue) Set(text string) error {
	switch {
	case len(text) > 1 && text[0] == '-':
		return usageError{fmt.Errorf("--%s needs a value that does not begin with a dash", v.name)}
	case v.given && v.Value.Type() != "stringArray":
		return usageError{fmt.Errorf("--%s is given twice, and takes one value", v.name)}
	}
	v.given = true
	return v.Value.Set(text)
}

// explainFlag makes a usageError of what pflag has refused. pflag's own text may quote a header's value.
func explainFlag(c *cobra.Command, err error) error {
	if refused, ok := errors.AsType[usageError](err); ok {
		return refused
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return usageError{errors.New("a flag has no name, or more than two dashes")}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
		return usageError{err}
	case unknown.GetSpecifiedShortnames() != "":
		return usageError{fmt.Errorf("unknown flag -%s", unknown.GetSpecifiedName())}
	}
	var names []string
	c.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	name := "--" + unknown.GetSpecifiedName()
	return usageError{fmt.Errorf("unknown flag %s%s", name, suggest.Hint(name, names))}
}

// printUsage is cobra's own, with its lines wrapped.
func printUsage(c *cobra.Command) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s\n", c.UseLine())
	if c.HasSubCommands() {
		text.WriteString("\nCommands:\n")
	}
	for _, sub := range c.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&text, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	const width = 100
	fmt.Fprintf(&text, "\nFlags:\n%s", c.Flags().FlagUsagesWrapped(width))
	_, err := fmt.Fprint(c.OutOrStdout(), text.String())
	return err
}
