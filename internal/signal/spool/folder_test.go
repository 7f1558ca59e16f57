package spool

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
)

// memoryFolder is a disk that knows what has been synced, and fails on request.
type memoryFolder struct {
	mu            sync.Mutex
	files, listed map[string]*memoryFile // now, and as of the last Sync
	locks         sync.Map               // by name

	steps         int                  // changes and syncs so far
	before        func(step int) error // runs under mu before each, so it must not wait; an error fails it
	hung          chan struct{}        // if not nil, each step waits until it is closed
	reads, writes int                  // bytes
	direct        bool                 // OpenDirect succeeds
	capacity      int                  // above 0, the size of the disk
}

type memoryFile struct {
	dir          *memoryFolder
	data, synced []byte
}

func newMemoryFolder() *memoryFolder {
	return &memoryFolder{files: map[string]*memoryFile{}, listed: map[string]*memoryFile{}}
}

func (m *memoryFolder) put(name string, data []byte) {
	m.files[name] = &memoryFile{m, bytes.Clone(data), bytes.Clone(data)}
	m.listed[name] = m.files[name]
}

// afterPowerLoss returns what a disk may hold: all that was synced, and any of the rest. mu is held.
func (m *memoryFolder) afterPowerLoss(r *rand.Rand) *memoryFolder {
	after, all := newMemoryFolder(), maps.Clone(m.listed)
	maps.Copy(all, m.files)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := all[name]
		if (m.files[name] == nil || m.listed[name] == nil) && r.IntN(2) == 0 {
			continue
		}
		size := min(len(f.data), len(f.synced))
		data := make([]byte, size+r.IntN(max(len(f.data), len(f.synced))-size+1))
		copy(data, f.synced)
		const sector = 32
		for i := 0; i < min(len(data), len(f.data)); i += sector {
			if r.IntN(3) > 0 {
				copy(data[i:], f.data[i:min(i+sector, len(f.data))])
			}
		}
		after.put(name, data)
	}
	return after
}

// afterKill returns the files as they are.
func (m *memoryFolder) afterKill() *memoryFolder {
	m.mu.Lock()
	defer m.mu.Unlock()
	after := newMemoryFolder()
	for name, f := range m.files {
		after.put(name, f.data)
	}
	return after
}

func (m *memoryFolder) segments() (names []string) {
	files, _ := m.List()
	for _, f := range files {
		if parseSegmentName(f.name) != nil && f.size > 0 {
			names = append(names, f.name)
		}
	}
	return names
}

func (m *memoryFolder) setFault(before func(step int) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.before = before
}

// hang holds up every step until release.
func (m *memoryFolder) hang() (release func()) {
	hung := make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hung = hung
	return func() { close(hung) }
}

// waitWhileHung lets go of mu to wait. To synctest, a goroutine that waits for
// a mutex is still at work, so its clock and its Wait would stand still for ever.
func (m *memoryFolder) waitWhileHung() {
	m.mu.Lock()
	hung := m.hung
	m.mu.Unlock()
	if hung != nil {
		<-hung
	}
}

// change does one step, or what a failure leaves of it.
func (m *memoryFolder) change(do, failed func()) error {
	m.waitWhileHung()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps++
	if m.before != nil {
		if err := m.before(m.steps); err != nil {
			failed()
			return err
		}
	}
	do()
	return nil
}

func nothing() {}

func (m *memoryFolder) List() (files []fileInfo, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		files = append(files, fileInfo{name, int64(len(m.files[name].data))})
	}
	return files, nil
}

func (m *memoryFolder) Open(name string, flag int) (file, error) {
	m.mu.Lock()
	f := m.files[name]
	m.mu.Unlock()
	switch {
	case f != nil && flag&os.O_EXCL != 0:
		return nil, syscall.EEXIST
	case f != nil:
		return f, nil
	case flag&os.O_CREATE == 0:
		return nil, fs.ErrNotExist
	}
	f = &memoryFile{dir: m}
	return f, m.change(func() { m.files[name] = f }, nothing)
}

func (m *memoryFolder) OpenDirect(name string) directFile {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.direct {
		return nil
	}
	return m.files[name]
}

// writeBlocks takes two steps, so that the power can fail in the middle of it.
func (f *memoryFile) writeBlocks(_ *aioQueue, blocks []byte, at int64) error {
	if at%blockSize != 0 || len(blocks)%blockSize != 0 {
		panic("a direct write is not aligned")
	}
	if _, err := f.WriteAt(blocks, at); err != nil {
		return err
	}
	return f.Sync()
}

func (m *memoryFolder) Remove(name string) error {
	m.mu.Lock()
	_, exists := m.files[name]
	m.mu.Unlock()
	if !exists {
		return fs.ErrNotExist
	}
	return m.change(func() { delete(m.files, name) }, nothing)
}

func (m *memoryFolder) Rename(from, to string) error {
	return m.change(func() { m.files[to] = m.files[from]; delete(m.files, from) }, nothing)
}

func (m *memoryFolder) Sync() error {
	return m.change(func() { m.listed = maps.Clone(m.files) }, nothing)
}

// TryLock keeps its files apart from the others, so that they are no steps and never fail.
func (m *memoryFolder) TryLock(name string, _ int) (io.Closer, error) {
	if _, held := m.locks.LoadOrStore(name, true); held {
		return nil, errLocked
	}
	return memoryLock{m, name}, nil
}

type memoryLock struct {
	dir  *memoryFolder
	name string
}

func (l memoryLock) Close() error {
	l.dir.locks.Delete(l.name)
	return nil
}

func (f *memoryFile) Unlinked() bool { return false }
func (f *memoryFile) Close() error   { return nil }

func (f *memoryFile) ReadAt(p []byte, at int64) (int, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	n, err := bytes.NewReader(f.data).ReadAt(p, at)
	f.dir.reads += n
	return n, err
}

func (f *memoryFile) WriteAt(p []byte, at int64) (int, error) {
	write := func(p []byte) {
		f.data = append(f.data, make([]byte, max(int(at)+len(p)-len(f.data), 0))...)
		copy(f.data[at:], p)
		f.dir.writes += len(p)
	}
	if !f.dir.fits(int(at) + len(p) - len(f.data)) {
		return 0, syscall.ENOSPC
	}
	return len(p), f.dir.change(func() { write(p) }, func() { write(p[:len(p)/2]) })
}

func (f *memoryFile) Truncate(size int64) error {
	return f.dir.change(func() { f.data = append(f.data, make([]byte, max(int(size)-len(f.data), 0))...)[:size] }, nothing)
}

// Sync forgets the pages that it fails to write, as Linux may.
func (f *memoryFile) Sync() error {
	return f.dir.change(func() { f.synced = bytes.Clone(f.data) }, func() {
		clear(f.data)
		copy(f.data, f.synced)
	})
}

func (m *memoryFolder) setCapacity(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

func (m *memoryFolder) fits(growth int) bool {
	m.mu.Lock()
	capacity := m.capacity
	m.mu.Unlock()
	return growth <= 0 || capacity == 0 || m.used()+growth <= capacity
}

func (m *memoryFolder) used() (bytes int) {
	files, _ := m.List()
	for _, f := range files {
		bytes += int(f.size)
	}
	return bytes
}

func (m *memoryFolder) written() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writes
}
