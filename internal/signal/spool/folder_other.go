//go:build !linux

package spool

type aioQueue struct{}

func (diskFolder) OpenDirect(string) directFile { return nil }
