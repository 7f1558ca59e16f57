//go:build cluster && linux

package test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	nodeName = "node"
	// appImage stands for servePod.
	appImage = "gw-test-app"
)

// startKubelet stands in for the scheduler and the kubelet. A pod is a process with a network of its own.
func startKubelet() error {
	ctx := context.Background()
	status, err := servePodLogs()
	if err != nil {
		return err
	}
	if err := admin.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: status}); err != nil {
		return err
	}
	go func() {
		deleted := map[types.UID]context.CancelFunc{}
		for range time.Tick(200 * time.Millisecond) {
			var pods corev1.PodList
			_ = admin.List(ctx, &pods) // a test may have stopped the API server
			for _, pod := range pods.Items {
				if deleted[pod.UID] == nil {
					life, end := context.WithCancel(ctx)
					deleted[pod.UID] = end
					go func(number int) {
						if err := runPod(life, &pod, number); err != nil {
							fmt.Fprintf(os.Stderr, "pod %s: %v\n", pod.Name, err)
						}
					}(len(deleted))
				}
				if pod.DeletionTimestamp != nil {
					deleted[pod.UID]()
				}
			}
		}
	}()
	return nil
}

func runPod(life context.Context, pod *corev1.Pod, number int) error {
	ctx, container := context.Background(), pod.Spec.Containers[0]
	address := fmt.Sprintf("10.99.%d.%d", 1+number/250, 1+number%250)
	if err := admin.SubResource("binding").Create(ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Name: nodeName}}); err != nil {
		return err
	}
	process := podProcess(pod)
	if process != nil {
		if err := poll(func() error { return mountVolumes(pod, process) }); err != nil {
			return err
		}
		process.Stdout = newPodLog(pod)
		if err := startPod(process, address, number); err != nil {
			return err
		}
	}
	ready := fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %q, "podIPs": [{"ip": %[1]q}], "conditions": [{"type": "Ready", "status": "True"}]}}`, address)
	if err := admin.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(ready))); err != nil {
		return err
	}
	<-life.Done()
	if hooks := container.Lifecycle; hooks != nil {
		time.Sleep(time.Duration(hooks.PreStop.Sleep.Seconds) * time.Second)
	}
	if process != nil {
		_ = process.Process.Signal(syscall.SIGTERM)
		_ = process.Wait()
	}
	return poll(func() error { return client.IgnoreNotFound(admin.Delete(ctx, pod, client.GracePeriodSeconds(0))) })
}

// podProcess returns nil for a pod that no test here sends to: one for DNS, or gw-ingress, which tests start themselves.
func podProcess(pod *corev1.Pod) *exec.Cmd {
	container := pod.Spec.Containers[0]
	var process *exec.Cmd
	switch {
	case container.Image == appImage:
		process = exec.Command(os.Args[0])
	case strings.Contains(container.Image, "/echo-basic:"):
		process = exec.Command(file("echo-basic"))
	default:
		return nil
	}
	for _, variable := range container.Env {
		process.Env = append(process.Env, variable.Name+"="+variable.Value)
	}
	process.Env = append(process.Env, "POD_NAME="+pod.Name, "NAMESPACE="+pod.Namespace)
	process.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return process
}

// startPod returns once the pod listens on port 3000.
func startPod(process *exec.Cmd, address string, number int) error {
	if err := start("pods", process); err != nil {
		return err
	}
	pid := strconv.Itoa(process.Process.Pid)
	outside := fmt.Sprintf("link add name pod%d type veth peer name eth0 netns %s\nlink set pod%[1]d up\nroute add %[3]s dev pod%[1]d src %[4]s\n", number, pid, address, nodeAddress)
	if _, err := run(outside, "ip", "-batch", "-"); err != nil {
		return err
	}
	if _, err := run("addr add "+address+"/16 dev eth0\nlink set eth0 up\n", "nsenter", "--target", pid, "--net", "ip", "-batch", "-"); err != nil {
		return err
	}
	return poll(func() error {
		conn, err := net.DialTimeout("tcp", address+":3000", time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// servePod responds with the pod's name and the target, after the time that the query's wait gives. SIGTERM drains it.
func servePod() error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: ":3000", Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		wait, _ := time.ParseDuration(cmp.Or(r.URL.Query().Get("wait"), "0s"))
		time.Sleep(wait)
		if r.URL.Path == "/auth" && r.Header.Get("X-Token") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, os.Getenv("POD_NAME"), " ", r.RequestURI)
	})}
	go func() { _ = server.ListenAndServe() }() // a pod that does not listen never gets ready
	<-terminated.Done()
	return server.Shutdown(context.Background())
}
