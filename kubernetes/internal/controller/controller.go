// Package controller keeps a gateway in step with a cluster. Every replica
// watches and serves. One, the leader, also writes statuses and Events.
package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// retryInterval is the time after which a config that gw refused as a whole is tried again.
const retryInterval = 5 * time.Second

// Controller is one replica of gw-ingress.
type Controller struct {
	API *rest.Config
	// Namespace holds the Lease that names the leader, and the record of the hosts' owners.
	Namespace string
	// Namespaces are those that are watched. The default is all.
	Namespaces []string
	Settings   translate.Settings
	// LeavesIngressStatus is set while another controller serves the same Ingresses, and owns their statuses.
	LeavesIngressStatus bool
	Version             string
	Log                 zerolog.Logger

	api      *api
	cache    cache
	running  sync.WaitGroup
	changes  changes
	reported atomic.Pointer[translate.Result] // inForce, for other goroutines

	// Only Run's goroutine uses these.
	collector *collector
	objects   translate.Objects
	record    *corev1.ConfigMap // of owners; nil if there is none
	gateway   *gateway.Gateway
	inForce   *translate.Result
	loading   *translate.Result // what gw reads certificates and passwords from
	lastValid *config.Completed // nil while no object has a fault
	// stale holds the Services whose endpoints have changed since gw was told.
	stale map[translate.Name]bool
	// closed has the messages of each object's causes, as logged.
	closed map[closedObject]map[string]bool
}

// Run serves until ctx ends, and then drains. No port is open before the first full config is in force.
func (c *Controller) Run(ctx context.Context) error {
	var err error
	if c.api, err = newAPI(c.API); err != nil {
		return err
	}
	reporter := &reporter{cache: &c.cache, api: c.api, log: c.Log, published: make(chan struct{}, 1)}
	c.collector = newCollector()
	c.objects.KeepTranslations()
	c.changes.arrived, c.stale = make(chan struct{}, 1), map[translate.Name]bool{}

	// The watches outlast ctx, since pods come and go during the drain too.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer c.running.Wait()
	defer stopWatching()
	stopsWithCtx := context.AfterFunc(ctx, stopWatching)
	if c.watchAll(watching) != nil || !stopsWithCtx() {
		return nil // told to stop before anything was served
	}
	c.applyChanges(c.changes.take())
	if c.awaitRecords(ctx) != nil {
		return nil // likewise
	}
	if err := c.reconfigure(); err != nil {
		return err
	}
	c.objects.Inherited = nil // what still holds is in Served
	reporter.publish(c.report())
	c.running.Go(func() { c.newElector().run(ctx, reporter.run) })

	drained := make(chan error, 1)
	served := c.gateway
	context.AfterFunc(ctx, func() { drained <- served.Shutdown(watching) })
	return c.reconcile(ctx, reporter, drained)
}

// reconcile applies changes until the drain has ended. Those that come during one pass share the next.
func (c *Controller) reconcile(ctx context.Context, reporter *reporter, drained <-chan error) error {
	var retry <-chan time.Time
	pace := c.collector.start()
	for {
		due := false
		select {
		case err := <-drained:
			return err
		case <-pace:
			c.collector.pace(processorTime(), readMetric(liveBytes))
			continue
		case <-retry:
			due = true
		case <-c.changes.arrived:
		}
		record, taken := c.record, c.changes.take()
		due = c.applyChanges(taken) || due
		c.setEndpoints()
		if !due && retry == nil && c.record != record {
			reporter.publish(c.report())
		}
		if !due || ctx.Err() != nil {
			continue
		}
		retry = nil
		resumeCollection := c.collector.postpone(len(taken))
		err := c.reconfigure()
		resumeCollection()
		if err != nil {
			c.Log.Error().Err(err).Msg("the cluster's config is not in force")
			retry = time.After(retryInterval)
			continue
		}
		reporter.publish(c.report())
	}
}

// report joins what is in force with the record of owners that it agrees with.
func (c *Controller) report() *report {
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.name()}}
	r := &report{c.inForce.Report, cmp.Or(c.record, empty), strings.Join(c.serves(&c.objects), ",")}
	if c.LeavesIngressStatus {
		r.Ingresses = nil
	}
	return r
}

// applyChanges puts changes into the objects, and reports whether any may alter the config.
func (c *Controller) applyChanges(taken []change) (altersConfig bool) {
	for _, change := range taken {
		if _, isRecord := cmp.Or(change.current, change.old).(ownersRecord); isRecord {
			current, _ := change.current.(ownersRecord)
			c.record = current.ConfigMap
			c.objects.Recorded = translate.ReadOwners(cmp.Or(c.record, new(corev1.ConfigMap)).BinaryData)
			altersConfig = altersConfig || c.objects.Served.Contradicts(c.objects.Recorded)
			continue
		}
		if change.old != nil {
			c.objects.Delete(change.old)
		}
		if change.current != nil {
			c.objects.Put(change.current)
		}
		for _, version := range []translate.Object{change.old, change.current} {
			switch o := version.(type) {
			case nil:
			case *translate.Slice:
				c.stale[o.Service()] = true
			case *corev1.ConfigMap:
				altersConfig = altersConfig || c.inForce == nil || c.inForce.ConfigMaps[translate.NameOf(o)]
			case *translate.Service:
				altersConfig = altersConfig || c.inForce == nil || c.inForce.Services[translate.NameOf(o.GetObjectMeta())]
			case *corev1.Secret:
				altersConfig = altersConfig || c.inForce == nil || c.inForce.Secrets[translate.NameOf(o)]
			default:
				altersConfig = altersConfig || !change.isOfStatus()
			}
		}
	}
	return altersConfig
}

// isOfStatus reports whether nothing that is translated has changed.
func (c change) isOfStatus() bool {
	if c.old == nil || c.current == nil {
		return false
	}
	old, current := c.old.GetObjectMeta(), c.current.GetObjectMeta()
	return old.GetUID() == current.GetUID() && old.GetGeneration() == current.GetGeneration() &&
		maps.Equal(old.GetAnnotations(), current.GetAnnotations()) && maps.Equal(old.GetLabels(), current.GetLabels())
}

// setEndpoints gives the pools of the stale Services their pods, with no reload.
func (c *Controller) setEndpoints() {
	for service := range c.stale {
		for _, backend := range c.inForce.Backends[service] {
			if err := c.gateway.SetEndpoints(backend.Pool, c.objects.Endpoints(backend)); err != nil {
				c.Log.Error().Err(err).Str("pool", backend.Pool).Msg("the pool keeps its endpoints")
			}
		}
	}
	c.stale = map[translate.Name]bool{} // a cleared map would cost each later pass its old size
}

// reconfigure puts the objects in force, with the parts that gw refuses closed.
func (c *Controller) reconfigure() error {
	result, err := translate.Translate(&c.objects, &c.Settings, c.load)
	if err != nil {
		return fmt.Errorf("gw refuses the config: %w", err)
	}
	result.Config = nil // it is gw's now
	c.inForce, c.stale, c.objects.Served = result, map[translate.Name]bool{}, result.Report.Owners
	c.reported.Store(result)
	c.logClosed(result.Report.Events)
	return nil
}

func (c *Controller) load(result *translate.Result) (err error) {
	c.loading = result
	if c.gateway == nil {
		options := translate.Options(func() *translate.Result { return c.loading })
		options.Version, options.Metrics = c.Version, c.writeMetrics
		c.gateway, err = gateway.Start(result.Config, options)
		return err
	}
	// A bad object that stays must not count as a failed reload at every change. With none, the time is saved.
	if c.inForce.HadFaults {
		valid, err := result.Config.Complete(c.lastValid)
		if err != nil {
			return err
		}
		c.lastValid = valid
	} else {
		c.lastValid = nil
	}
	result.Config.Disposable = true
	return c.gateway.Reload(func() (*config.Config, error) { return result.Config, nil })
}
