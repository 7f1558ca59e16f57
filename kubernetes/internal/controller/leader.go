package controller

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/gw/gw/kubernetes/internal/translate"
)

const (
	renewInterval = 2 * time.Second
	// A leader that has not renewed its Lease stops after renewDeadline, and another takes over after leaseDuration.
	renewDeadline = 10 * time.Second
	leaseDuration = 15 * time.Second
)

// name is that of the Lease and of the record of owners. Deployments that serve different objects have their own.
func (c *Controller) name() string {
	served := slices.Concat(c.Settings.IngressClasses, c.Namespaces)
	if c.Settings.Gateway != (translate.Name{}) {
		served = append(served, c.Settings.Gateway.String())
	}
	if len(served) == 0 {
		return "gw-ingress"
	}
	slices.Sort(served)
	sum := sha256.Sum256([]byte(strings.Join(served, " ")))
	return fmt.Sprintf("gw-ingress-%x", sum[:8])
}

// elector competes for a Lease. client-go's own is not used, for the reason given at api.
type elector struct {
	leases interface {
		get(context.Context, translate.Name, object) error
		save(context.Context, object) error
	}
	name     translate.Name
	identity string
	log      zerolog.Logger

	// version is the last one of the Lease, first seen at seenAt. So no other replica's clock counts.
	version string
	seenAt  time.Time
}

func (c *Controller) newElector() *elector {
	host, _ := os.Hostname() // only for people to read
	return &elector{leases: c.api, name: translate.Name{Namespace: c.Namespace, Name: c.name()}, identity: host + "_" + rand.Text()[:8], log: c.Log}
}

// run calls lead for each term of this replica, until ctx ends.
func (e *elector) run(ctx context.Context, lead func(term context.Context)) {
	for ; ctx.Err() == nil; sleep(ctx, renewInterval) {
		if deadline := time.Now().Add(renewDeadline); e.claim(ctx, deadline, e.identity) {
			e.hold(ctx, deadline, lead)
		}
	}
	e.claim(context.WithoutCancel(ctx), time.Now().Add(renewInterval), "") // so that the next need not wait
}

// hold renews the Lease for one term, and returns after lead.
func (e *elector) hold(ctx context.Context, deadline time.Time, lead func(term context.Context)) {
	e.log.Info().Msg("this replica leads")
	defer e.log.Info().Msg("this replica no longer leads")
	term, end := context.WithCancel(ctx)
	var leading sync.WaitGroup
	defer leading.Wait()
	defer end()
	leading.Go(func() { lead(term) })
	for sleep(ctx, min(renewInterval, time.Until(deadline))) && time.Now().Before(deadline) {
		if next := time.Now().Add(renewDeadline); e.claim(ctx, deadline, e.identity) {
			deadline = next
		}
	}
}

// claim gives the Lease to a holder, unless another replica has it. With "", it gives up a Lease that this one has.
func (e *elector) claim(ctx context.Context, deadline time.Time, holder string) bool {
	attempt, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: e.name.Namespace, Name: e.name.Name}}
	err := e.leases.get(attempt, e.name, lease)
	if err == nil || apierrors.IsNotFound(err) {
		if !e.mayWrite(lease, holder) {
			return false
		}
		now, spec := metav1.NowMicro(), &lease.Spec
		if ptr.Deref(spec.HolderIdentity, "") != holder {
			spec.HolderIdentity, spec.AcquireTime = &holder, &now
		}
		spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(leaseDuration/time.Second))
		err = e.leases.save(attempt, lease)
	}
	if err != nil && ctx.Err() == nil && !isOvertaken(err) {
		e.log.Warn().Err(err).Msg("the Lease cannot be read or written")
	}
	return err == nil
}

func (e *elector) mayWrite(lease *coordinationv1.Lease, holder string) bool {
	if lease.ResourceVersion != e.version {
		e.version, e.seenAt = lease.ResourceVersion, time.Now()
	}
	current := ptr.Deref(lease.Spec.HolderIdentity, "")
	isFree := current == "" || time.Since(e.seenAt) >= leaseDuration
	return current == e.identity || isFree && holder != ""
}

// isOvertaken reports whether a write has failed because another came first.
func isOvertaken(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
