//go:build cluster && linux

package test

import (
	"debug/elf"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// One import is enough to bring either back, and most of the program's file is resident.
func TestProgramLinksNothingThatBloatsIt(t *testing.T) {
	program, err := elf.Open(file("gw-ingress"))
	gwtest.Must(t, err)
	defer program.Close()
	symbols, err := program.Symbols()
	gwtest.Must(t, err)
	for _, symbol := range symbols {
		switch {
		case strings.HasPrefix(symbol.Name, "k8s.io/api/apps/"):
			t.Fatal("a library registers every kind of Kubernetes")
		case symbol.Name == "reflect.(*Value).MethodByName": // a wrapper that nothing calls
			t.Fatal("a library finds methods by reflection, so the linker keeps them all; -ldflags=-dumpdep marks it with <ReflectMethod>")
		}
	}
}
