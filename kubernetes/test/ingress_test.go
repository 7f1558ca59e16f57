//go:build cluster && linux

package test

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/gw/gw/internal/gwtest"
)

const nginx = "nginx.ingress.kubernetes.io/"

func TestRollingUpdateGivesNoError(t *testing.T) {
	apply(t, app, "rolling", 20, 1)
	apply(t, ingress, "rolling", "/", "rolling", "")
	startReplica(t, nodeAddress)
	awaitOutput(t, "20", "get", "deployment", "rolling", "-o", "jsonpath={.status.readyReplicas}")
	await(t, 200, "rolling-", "GET", "http://rolling.test/")
	oldPods, err := kubectl("", "get", "pods", "-l", "app=rolling", "-o", "name")
	gwtest.Must(t, err)

	finish := startLoad(t, "http://rolling.test/?wait=10ms")
	slow := make(chan response)
	go func() { slow <- send("POST", "http://rolling.test/?wait=15s") }()
	apply(t, app, "rolling", 20, 2)
	_, err = kubectl("", "wait", "--for=delete", "pods", "-l", "app=rolling,version=1", "--timeout", timeout.String())
	gwtest.Must(t, err)
	finish()

	if got := <-slow; got.status != 200 || !strings.Contains(oldPods, strings.Fields(got.body)[0]) {
		t.Errorf("the slow command of an old pod got %v", got)
	}
	if got := send("GET", "http://rolling.test/"); got.status != 200 || strings.Contains(oldPods, strings.Fields(got.body)[0]) {
		t.Errorf("after the update: %v", got)
	}
}

func TestReplacedSecretIsServed(t *testing.T) {
	apply(t, ingress+"  tls: [{hosts: [secure.test], secretName: secure}]\n", "secure", "/", "secure", "")
	startReplica(t, nodeAddress)
	await(t, 308, "", "GET", "http://secure.test/")
	for range 2 {
		chain, key, err := certutil.GenerateSelfSignedCertKey("secure.test", nil, nil)
		gwtest.Must(t, err)
		pair, err := tls.X509KeyPair(chain, key)
		gwtest.Must(t, err)
		apply(t, "{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: secure}, stringData: {tls.crt: %q, tls.key: %q}}", chain, key)
		gwtest.Must(t, poll(func() error {
			conn, err := tls.Dial("tcp", nodeAddress+":443", &tls.Config{ServerName: "secure.test", InsecureSkipVerify: true})
			if err != nil {
				return err
			}
			defer conn.Close()
			if !bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, pair.Certificate[0]) {
				return errors.New("another certificate is served")
			}
			return nil
		}))
	}
}

func TestRestartOfAPIServerCostsNoRequest(t *testing.T) {
	apply(t, app, "steady", 2, 1)
	apply(t, ingress, "steady", "/", "steady", "")
	first := startReplica(t, nodeAddress)
	await(t, 200, "steady-", "GET", "http://steady.test/")
	awaitOutput(t, nodeAddress, "get", "ingress", "steady")

	finish := startLoad(t, "http://steady.test/?wait=10ms")
	stopAPIServer()
	second := startReplica(t, dedicatedAddress)
	time.Sleep(20 * time.Second) // longer than the Lease lasts
	if first.readiness().status != 200 || second.readiness().status == 200 {
		t.Errorf("only the replica that has a config should be ready: %v, %v", first.readiness(), second.readiness())
	}
	gwtest.Must(t, startAPIServer())
	second.awaitReady(t)

	apply(t, ingress, "after", "/", "steady", "")
	await(t, 200, "steady-", "GET", "http://after.test/")
	awaitOutput(t, nodeAddress, "get", "ingress", "after")
	finish()
}

func TestAnotherReplicaTakesOverStatuses(t *testing.T) {
	first := startReplica(t, nodeAddress, "--publish-address=first.example.com")
	apply(t, ingress, "led", "/", "none", "")
	awaitOutput(t, "first.example.com", "get", "ingress", "led")
	version := func() string {
		version, err := kubectl("", "get", "ingress", "led", "-o", "jsonpath={.metadata.resourceVersion}")
		gwtest.Must(t, err)
		return version
	}
	before := version()
	startReplica(t, dedicatedAddress, "--publish-address=second.example.com").awaitReady(t)
	time.Sleep(3 * time.Second)
	if version() != before {
		t.Error("a status was written that had not changed, or by a replica that does not lead")
	}
	first.stop()
	awaitOutput(t, "second.example.com", "get", "ingress", "led")
}

func TestAnnotationsAndBadObjects(t *testing.T) {
	apply(t, app, "shop", 2, 1)
	objects := []string{
		// The password is "secret".
		`{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: {auth: "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: garbage}, stringData: {auth: "no users here"}}`,
	}
	add := func(name, path string, annotations ...string) {
		objects = append(objects, fmt.Sprintf(ingress, name, path, "shop", strings.Join(annotations, ", ")))
	}
	add("rewrite", "/api(/|$)(.*)", nginx+"rewrite-target: /v2/$2", nginx+"proxy-buffering: 'on'")
	add("basic", "/", nginx+"auth-type: basic", nginx+"auth-secret: users")
	add("garbage", "/", nginx+"auth-type: basic", nginx+"auth-secret: garbage")
	add("sso", "/", nginx+"auth-url: 'http://shop.default.svc.cluster.local/auth'")
	add("office", "/", nginx+"whitelist-source-range: 192.0.2.0/24")
	add("snippet", "/", nginx+"configuration-snippet: 'deny all;'")
	add("small", "/", nginx+"proxy-body-size: '4'")
	add("slow", "/", nginx+"proxy-read-timeout: '1'")
	add("sticky", "/", nginx+"affinity: cookie")
	add("stored", "/", "gw.ingress.kubernetes.io/signal: stored")
	add("queued", "/", "gw.ingress.kubernetes.io/signal: queued")
	add("broken", "/", "gw.ingress.kubernetes.io/balance: fastest")
	apply(t, "%s", strings.Join(objects, "\n---\n"))
	r := startReplica(t, nodeAddress)

	await(t, 200, " /v2/cart?x=1", "GET", "http://rewrite.test/api/cart?x=1")
	await(t, 401, "", "GET", "http://basic.test/")
	await(t, 200, "shop-", "GET", "http://basic.test/", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ann:secret")))
	await(t, 401, "", "GET", "http://sso.test/")
	await(t, 200, "shop-", "GET", "http://sso.test/", "X-Token: right")
	await(t, 403, "", "GET", "http://office.test/")
	await(t, 413, "", "POST", "http://small.test/")
	await(t, 504, "", "GET", "http://slow.test/?wait=2s")
	await(t, 202, "", "POST", "http://queued.test/", "Content-Type: application/json")
	bound := send("GET", "http://sticky.test/")
	cookie, _, _ := strings.Cut(bound.header.Get("Set-Cookie"), ";")
	for range 20 {
		if got := send("GET", "http://sticky.test/", "Cookie: "+cookie); got.status != 200 || got.body != bound.body {
			t.Fatalf("with the cookie %q: %v, after %v", cookie, got, bound)
		}
	}
	for name, why := range map[string]string{"garbage": "basic", "snippet": "configuration-snippet", "stored": "--state-dir", "broken": "fastest"} {
		await(t, 503, "closed", "POST", "http://"+name+".test/")
		awaitOutput(t, why, "events", "--for", "ingress/"+name)
	}
	awaitOutput(t, "proxy-buffering", "events", "--for", "ingress/rewrite")

	r.stop()
	startReplica(t, nodeAddress, "--state-dir", file("state"))
	await(t, 202, "", "POST", "http://stored.test/", "Content-Type: application/json")
}
