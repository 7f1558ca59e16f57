// Package replay sends signals again: those of a dead-letter file, or of a spool
// that no gateway has. Into moves them to the queues of a gateway on this machine,
// through the Socket in its state folder. Post copies them to any URL.
package replay
