package controller

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/gw/gw/kubernetes/internal/translate"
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

// newElector calls lead whenever this replica becomes the leader. controller-runtime's
// manager is not used, because it ends the process when the API server is away.
func (c *Controller) newElector(lead func(context.Context)) (*leaderelection.LeaderElector, error) {
	leases, err := coordinationv1.NewForConfig(c.API)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people to read
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: c.name()},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	})
}
