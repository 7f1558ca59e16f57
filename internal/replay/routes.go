package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
)

// maxNamedRoutes bounds the routes that an error lists.
const maxNamedRoutes = 100

// requireOneRoute reads all the letters before any is sent, and fails if they
// are of several routes: one URL would get what was meant for others.
func requireOneRoute(ctx context.Context, path string, from io.Reader) error {
	routes, err := routesOf(ctx, from)
	switch {
	case len(routes) > 1:
		return fmt.Errorf("%s holds signals of several routes, %q; choose one with --route", path, routes)
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// routesOf returns the routes that a file's letters name, sorted.
func routesOf(ctx context.Context, from io.Reader) (routes []string, err error) {
	lines := scanLines(from)
	for len(routes) < maxNamedRoutes && ctx.Err() == nil && lines.Scan() {
		// The replay itself reports the lines that cannot be read.
		rec, err := parseRecord(trimLine(lines.Bytes()))
		if err == nil && !slices.Contains(routes, rec.Route) {
			routes = append(routes, rec.Route)
		}
	}
	slices.Sort(routes)
	return routes, cmp.Or(ctx.Err(), lines.Err())
}

// copyToTemp keeps what a pipe gives in a file with no name, so that it can be read twice.
func copyToTemp(path string) (*os.File, error) {
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	file, err := os.CreateTemp("", "gw-replay-")
	if err != nil {
		return nil, err
	}
	err = os.Remove(file.Name())
	if err == nil {
		_, err = io.Copy(file, pipe)
	}
	if err != nil {
		_ = file.Close() // err says more
		return nil, err
	}
	return file, nil
}

// scanLines gives each line with its end, so that their lengths add up to an offset.
func scanLines(from io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if advance > 0 {
			line = data[:advance]
		}
		return advance, line, err
	})
	return lines
}

func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\xef\xbb\xbf")))
}
