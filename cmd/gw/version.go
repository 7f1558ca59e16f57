package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by a release build: -ldflags "-X main.version=v1.2.3".
var version string

// versionName falls back on the module's version, which Go takes from the commit.
func versionName() string {
	built := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(version, built, "(devel)")
}

func describeBuild() string {
	return fmt.Sprintf("gw %s %s %s/%s", versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

type versionCommand struct{}

func (versionCommand) declare(line *commandLine) {
	line.describe("version", "Print the version and the build.")
}

func (versionCommand) Run() error {
	_, err := fmt.Println(describeBuild())
	return err
}
