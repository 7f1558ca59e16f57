// Package e2e holds the tests that start a whole gateway and use it through real sockets.
package e2e
