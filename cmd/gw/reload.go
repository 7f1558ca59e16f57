package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A reload that is asked for over a socket has a result, which a signal lacks.
// A request is one byte. Its result is a JSON string: the cause of the failure,
// or an empty one.

const resultTimeout = time.Second

type reloadCommand struct {
	PID     string
	Timeout time.Duration
}

func (c *reloadCommand) declare(line *commandLine) {
	line.describe("reload", "Reload a running gateway, wait for it, and fail if the reload does.")
	line.argument(&c.PID, "pid", "The process id of gw run.")
	line.Flags().DurationVar(&c.Timeout, "timeout", time.Minute, "How long to wait for the result (default: 1m).")
	line.takes("timeout", "DURATION")
}

func (c *reloadCommand) Run() error {
	pid, err := strconv.Atoi(strings.TrimSpace(c.PID))
	if err != nil || pid <= 0 {
		return fmt.Errorf(`%q is not a process id; with a pid file, write gw reload "$(cat FILE)"`, c.PID)
	}
	conn, err := dialReloads(pid)
	if err != nil {
		return fmt.Errorf("cannot reach a gw with the process id %d: %w", pid, explainDial(pid, err))
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(c.Timeout))
	err = askReload(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("gw gave no result in %s, and may still reload; see whether process %d is stopped, read its log, or raise --timeout", c.Timeout, pid)
	}
	return err
}

// explainDial says what to do about a process that has no socket for reloads.
func explainDial(pid int, err error) error {
	switch {
	case !errors.Is(err, syscall.ECONNREFUSED):
		return err
	case errors.Is(syscall.Kill(pid, 0), syscall.ESRCH):
		return errors.New("there is no such process; an upgrade changes the id, so read the pid file again")
	}
	return fmt.Errorf("it takes no reloads here. If it is an older gw, or one in another network namespace, use kill -HUP %d and read its log", pid)
}

func askReload(conn net.Conn) error {
	if _, err := conn.Write([]byte{'\n'}); err != nil {
		return fmt.Errorf("cannot ask for the reload: %w", err)
	}
	var cause string
	if err := json.NewDecoder(conn).Decode(&cause); err != nil {
		return fmt.Errorf("gw gave no result of the reload, and may be stopping; read its log: %w", err)
	}
	if cause != "" {
		return errors.New(cause)
	}
	return nil
}

// readReloads puts conn on requests each time it asks for a reload, until it ends.
func readReloads(conn net.Conn, requests chan<- net.Conn) {
	defer conn.Close()
	for {
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			return
		}
		requests <- conn
	}
}

func sendReloadResult(conn net.Conn, result error) {
	cause := ""
	if result != nil {
		cause = result.Error()
	}
	_ = conn.SetWriteDeadline(time.Now().Add(resultTimeout))
	_ = json.NewEncoder(conn).Encode(cause) // the asker may have left
}
