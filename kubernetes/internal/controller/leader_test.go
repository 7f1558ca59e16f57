package controller

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// storedLease is a Lease as the API server keeps it.
type storedLease struct {
	sync.Mutex
	lease    *coordinationv1.Lease
	versions int
}

// candidate is a replica, and its way to the API server.
type candidate struct {
	stored       *storedLease
	leads, isCut atomic.Bool
	stop         func()
}

func (c *candidate) get(ctx context.Context, _ translate.Name, into object) error {
	if c.isCut.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	c.stored.Lock()
	defer c.stored.Unlock()
	if c.stored.lease == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	c.stored.lease.DeepCopyInto(into.(*coordinationv1.Lease))
	return nil
}

func (c *candidate) save(_ context.Context, o object) error {
	s := c.stored
	s.Lock()
	defer s.Unlock()
	if s.lease != nil && s.lease.ResourceVersion != o.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, "", errors.New("it has changed"))
	}
	s.versions++
	s.lease = o.(*coordinationv1.Lease).DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.versions)
	return nil
}

func startCandidate(t *testing.T, stored *storedLease, identity string) *candidate {
	c := &candidate{stored: stored}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		e := &elector{leases: c, identity: identity, log: zerolog.Nop()}
		e.run(ctx, func(term context.Context) {
			c.leads.Store(true)
			<-term.Done()
			c.leads.Store(false)
		})
	})
	c.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(c.stop)
	synctest.Wait()
	return c
}

func TestOneReplicaLeadsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := new(storedLease)
		first, second := startCandidate(t, stored, "first"), startCandidate(t, stored, "second")
		after := func(wait time.Duration, what string, want [2]bool) {
			t.Helper()
			var leads [2]bool
			for end := time.Now().Add(wait); time.Now().Before(end); {
				time.Sleep(100 * time.Millisecond)
				synctest.Wait()
				if leads = [2]bool{first.leads.Load(), second.leads.Load()}; leads == [2]bool{true, true} {
					t.Fatalf("%s: both lead", what)
				}
			}
			gwtest.Equal(t, what, leads, want)
		}
		after(time.Minute, "while it renews", [2]bool{true, false})
		first.isCut.Store(true)
		after(renewDeadline/2, "a short cut", [2]bool{true, false})
		after(renewDeadline/2+time.Second, "a long cut", [2]bool{false, false})
		after(leaseDuration, "the end of the Lease", [2]bool{false, true})
		first.isCut.Store(false)
		after(time.Minute, "its return", [2]bool{false, true})
		second.stop()
		after(2*renewInterval, "a release", [2]bool{true, false})
	})
}
