package translate

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Event says why an object, or part of it, is not served as it asks. An object has one for each cause.
type Event struct {
	Kind            string
	Object          metav1.Object
	Reason, Message string
	Effect          Effect
	Cause           Cause
}

// Reasons of Events.
const (
	reasonClosed  = "RouteClosed"
	reasonIgnored = "Ignored"
)

// Effect is what an Event means for an object's clients.
type Effect string

const (
	// Closed requests are refused, or left to other objects.
	Closed Effect = "closed"
	// Breaks is a difference on which a client or an application may depend.
	Breaks Effect = "breaks"
	// Harmless is a difference that changes no response.
	Harmless Effect = "harmless"
)

// Cause is one of a few fixed words, so it can be a metric's label.
type Cause string

// The causes of Events.
const (
	CauseAnnotation   Cause = "annotation"    // gw lacks it, or cannot use its value
	CauseGuard        Cause = "guard"         // it may guard access, and gw cannot honour it
	CauseSnippet      Cause = "snippet"       // a statement of nginx that gw lacks
	CauseService      Cause = "service"       // it or its port is missing, or it is an ExternalName
	CauseSecret       Cause = "secret"        // it is missing, or of no use
	CauseNotPermitted Cause = "not_permitted" // another namespace has not allowed the reference
	CauseHost         Cause = "host"          // it belongs to another namespace
	CauseConflict     Cause = "conflict"      // another object has the path
	CauseLimit        Cause = "limit"         // the namespace has used up its share
	CauseVolume       Cause = "volume"        // signals cannot be stored
	CauseInvalid      Cause = "invalid"       // any other fault
)

// causedError is a fault that knows its Cause.
type causedError struct {
	error
	cause Cause
}

func (e *causedError) Unwrap() error { return e.error }

// withCause gives a fault a cause, unless it is nil or has one.
func withCause(cause Cause, err error) error {
	if err == nil || causeOf(err) != CauseInvalid {
		return err
	}
	return &causedError{err, cause}
}

func causeOf(err error) Cause {
	if caused, ok := errors.AsType[*causedError](err); ok {
		return caused.cause
	}
	if ref, ok := errors.AsType[*refError](err); ok {
		switch ref.reason {
		case string(gatewayv1.RouteReasonRefNotPermitted):
			return CauseNotPermitted
		case string(gatewayv1.RouteReasonBackendNotFound), string(gatewayv1.RouteReasonInvalidKind):
			return CauseService
		case string(gatewayv1.ListenerReasonInvalidCertificateRef):
			return CauseSecret
		}
	}
	return CauseInvalid
}

// faultList is several faults of one route.
type faultList []error

func (l faultList) Error() string   { return errors.Join(l...).Error() }
func (l faultList) Unwrap() []error { return l }

// eachFault lists the faults that err holds.
func eachFault(err error) []error {
	if list, ok := err.(faultList); ok { //nolint:errorlint // a wrapped list is one fault
		return list
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

// joinFaults changes neither argument, since routes share the faults of their template.
func joinFaults(first, second error) error {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return faultList(slices.Concat(eachFault(first), eachFault(second)))
}

// addEvent records that requests are closed, or served in a way that may break. An error among args gives the cause.
func (t *translator) addEvent(from *source, reason, format string, args ...any) {
	effect, cause := Breaks, CauseInvalid
	if reason == reasonClosed {
		effect = Closed
	}
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			cause = causeOf(err)
		}
	}
	t.report(from, effect, cause, fmt.Sprintf(format, args...))
}

// reportClosed records an Event for each fault that err holds.
func (t *translator) reportClosed(from *source, err error) {
	for _, fault := range eachFault(err) {
		t.addEvent(from, reasonClosed, "closed: %v", fault)
	}
}

// report records an Event, once for each message.
func (t *translator) report(from *source, effect Effect, cause Cause, message string) {
	event := Event{from.kind, from.object, reasonIgnored, message, effect, cause}
	if effect == Closed {
		event.Reason = reasonClosed
	}
	if t.seenEvents[event] {
		return
	}
	t.seenEvents[event] = true
	if effect == Closed {
		from.faults = append(from.faults, event.Message)
	}
	t.Report.Events = append(t.Report.Events, event)
}
