package yamltext

import (
	"runtime/debug"
	"strings"

	"github.com/gw/gw/config"
)

// valueBytes is the least memory that a value takes on its way into a running
// gateway: as the parser's node, as a Node, and as part of a config and its routes.
const valueBytes = 768

// affordable returns how many values fit in Go's memory limit. A reload with more would end the process.
func affordable() int64 { return debug.SetMemoryLimit(-1) / valueBytes }

func tooLargeForMemory(line int) *config.Error {
	return faultAt(line, "too large for the memory limit of %d MiB, which holds %d keys and values", debug.SetMemoryLimit(-1)>>20, affordable())
}

// checkLists finds a list that is too long before the parser builds it, which for
// a list of routes takes hundreds of MiB. It reads no quotes, so the lines and
// braces of a text count too.
func checkLists(text string) *config.Error {
	var dashed, bracketed openLists
	number := 0
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimLeft(line, " ")
		indent := len(line) - len(content)
		content = strings.TrimSpace(content)
		switch {
		case content == "" || content[0] == '#':
			continue
		case content == "-" || strings.HasPrefix(content, "- "):
			dashed.closeFrom(indent + 1)
			if len(dashed) == 0 || dashed[len(dashed)-1].indent < indent {
				dashed = append(dashed, openList{line: number, indent: indent})
			}
			if fault := dashed.addItem(); fault != nil {
				return fault
			}
		default:
			dashed.closeFrom(indent)
		}
		if fault := bracketed.readBrackets(content, number); fault != nil {
			return fault
		}
	}
	return nil
}

type openList struct{ line, indent, items int }

// openLists are the lists around a place in the text, the innermost last.
type openLists []openList

func (l *openLists) closeFrom(indent int) {
	for len(*l) > 0 && (*l)[len(*l)-1].indent >= indent {
		*l = (*l)[:len(*l)-1]
	}
}

func (l openLists) addItem() *config.Error {
	list := &l[len(l)-1]
	list.items++
	if list.items > MaxEntries {
		return tooManyEntries(list.line)
	}
	return nil
}

// readBrackets counts the blocks in each [ ] or { }. Their depth stands in for an indent.
func (l *openLists) readBrackets(content string, line int) *config.Error {
	for _, c := range content {
		if c == '{' && len(*l) > 0 {
			if fault := l.addItem(); fault != nil {
				return fault
			}
		}
		switch c {
		case '[', '{':
			*l = append(*l, openList{line: line, indent: len(*l)})
		case ']', '}':
			l.closeFrom(len(*l) - 1)
		}
	}
	return nil
}

func tooManyEntries(line int) *config.Error {
	return faultAt(line, "has more than %d entries", MaxEntries)
}
