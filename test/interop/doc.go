// Package interop tests the gw binary against other people's clients and
// servers, all on loopback. It is a module of its own, so that they stay out of
// gw's go.mod.
//
// The tests need chromium, curl, h2load, nginx, prometheus and promtool. Run
// them with -count=1: the test cache does not see a change in gw.
package interop
