package main

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// reloadsFile names the socket on which a process that an upgrade has replaced
// passes reloads on. The new one may have read the config before they came.
const reloadsFile = "reloads"

// link starts read on a connection from the process before this one, if there
// is one, and returns the connection to the one that an upgrade will start.
func (s *sockets) link(name string, read func(previous net.Conn)) (net.Conn, error) {
	previous, err := s.linkToPrevious(name)
	if err != nil {
		return nil, err
	}
	if previous != nil {
		go read(previous)
	}
	return s.linkToNext(name)
}

// linkToPrevious returns nil if the process has inherited no link of that name.
func (s *sockets) linkToPrevious(name string) (net.Conn, error) {
	inherited, err := s.upgrader.File(name)
	if inherited == nil {
		return nil, err
	}
	defer inherited.Close()
	return net.FileConn(inherited)
}

func (s *sockets) linkToNext(name string) (net.Conn, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	near, far := os.NewFile(uintptr(ends[0]), name), os.NewFile(uintptr(ends[1]), name)
	defer near.Close()
	defer far.Close()
	if err := s.upgrader.AddFile(name, far); err != nil {
		return nil, err
	}
	return net.FileConn(near)
}

// writePIDFile replaces the file in one step, and lets everyone read it.
func writePIDFile(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.WriteString(strconv.Itoa(os.Getpid()) + "\n"); err != nil {
		return err
	}
	if err := file.Chmod(0o644); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
