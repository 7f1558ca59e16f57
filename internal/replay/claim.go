package replay

import (
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gw/gw/internal/signal/intake"
)

// ClaimHeader marks the requests of a replay. In a 409 it asks for letters in
// place of signals, as a route with an envelope does.
const ClaimHeader = "Gw-Replay"

// The forms of a replay's body.
const (
	SignalsForm = "signals"
	LettersForm = "letters" // objects with the members envelope and signal
)

// Claim is what ClaimHeader says. A replay states its own envelopes and makes no
// copies, so a route must not believe just any client. The client's address proves
// nothing behind a proxy on the same machine. So a replay holds open a Unix socket
// with a random name, which no client elsewhere can do.
type Claim struct {
	proof       string
	Form, Route string
}

var (
	proofSyntax = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

	envelopeOfLetter = intake.ParsePointer("/envelope")
	idOfLetter       = intake.ParsePointer("/id")
	signalOfLetter   = intake.ParsePointer("/signal")

	errNoLetter = errors.New("a replayed letter needs the object signal, and may have the object envelope")
)

// ParseClaim reads the value of ClaimHeader.
func ParseClaim(value string) (c Claim) {
	c.proof, value, _ = strings.Cut(value, " ")
	c.Form, value, _ = strings.Cut(value, " ")
	c.Route, _ = url.QueryUnescape(value) // a bad name is that of no route
	return c
}

func (c Claim) String() string { return c.proof + " " + c.Form + " " + url.QueryEscape(c.Route) }

func (c Claim) socket() string {
	if runtime.GOOS == "linux" {
		return "@gw-replay-" + c.proof // no file, since a service may have its own /tmp
	}
	return "/tmp/gw-replay-" + c.proof
}

// FromThisMachine reports whether the replay runs beside this process.
func (c Claim) FromThisMachine() bool {
	if !proofSyntax.MatchString(c.proof) {
		return false
	}
	conn, err := net.DialTimeout("unix", c.socket(), time.Second)
	if err != nil {
		return false
	}
	_ = conn.Close() // it has carried nothing
	return true
}

// newClaim returns a claim that holds until end is called.
func newClaim() (c Claim, end func(), err error) {
	c = Claim{proof: rand.Text(), Form: SignalsForm}
	listener, err := net.Listen("unix", c.socket())
	if err != nil {
		return c, nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return c, func() {
		_ = listener.Close()
		<-ended
	}, nil
}

// OpenLetter takes apart a valid JSON object in LettersForm. The members are
// those of its envelope, without braces; there are none if it had no envelope.
func OpenLetter(letter []byte) (members, signal []byte, err error) {
	envelope, signal := envelopeOfLetter.Find(letter), signalOfLetter.Find(letter)
	if len(signal) == 0 || signal[0] != '{' || len(envelope) > 0 && envelope[0] != '{' {
		return nil, nil, errNoLetter
	}
	return membersOf(envelope), signal, nil
}

// SenderIDOf returns the id that a letter in LettersForm had from its sender, or nothing.
func SenderIDOf(letter []byte) []byte { return intake.Unquote(idOfLetter.Find(letter)) }
