//go:build cluster && linux

package test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mountVolumes writes the items of a pod's Secrets and ConfigMaps to files, and points its variables to those.
func mountVolumes(pod *corev1.Pod, process *exec.Cmd) error {
	folderOf := func(volume string) string { return file(filepath.Join("volumes", string(pod.UID), volume)) }
	for _, volume := range pod.Spec.Volumes {
		files, err := filesOf(pod.Namespace, volume)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(folderOf(volume.Name), 0o700); err != nil {
			return err
		}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(folderOf(volume.Name), name), content, 0o600); err != nil {
				return err
			}
		}
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		for i, variable := range process.Env {
			process.Env[i] = strings.Replace(variable, "="+mount.MountPath, "="+folderOf(mount.Name), 1)
		}
	}
	return nil
}

func filesOf(namespace string, volume corev1.Volume) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	switch {
	case volume.Secret != nil:
		var secret corev1.Secret
		err = admin.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: volume.Secret.SecretName}, &secret)
		for _, item := range volume.Secret.Items {
			files[item.Path] = secret.Data[item.Key]
		}
	case volume.ConfigMap != nil:
		var configMap corev1.ConfigMap
		err = admin.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: volume.ConfigMap.Name}, &configMap)
		for _, item := range volume.ConfigMap.Items {
			files[item.Path] = []byte(configMap.Data[item.Key])
		}
	}
	return files, err
}

// podLog is what a pod has printed, and when.
type podLog struct {
	mu    sync.Mutex
	times []time.Time
	texts []string
}

var podLogs sync.Map // by NAMESPACE/NAME

func newPodLog(pod *corev1.Pod) *podLog {
	log := new(podLog)
	podLogs.Store(pod.Namespace+"/"+pod.Name, log)
	return log
}

func (l *podLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.times, l.texts = append(l.times, time.Now()), append(l.texts, string(text))
	return len(text), nil
}

func (l *podLog) since(start time.Time) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, at := range l.times {
		if !at.Before(start) {
			return strings.Join(l.texts[i:], "")
		}
	}
	return ""
}

// servePodLogs answers the API server as a kubelet does. The status tells it where to ask.
func servePodLogs() (status corev1.NodeStatus, err error) {
	const port = 10250
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		start, _ := time.Parse(time.RFC3339, r.FormValue("sinceTime"))
		if log, exists := podLogs.Load(r.PathValue("namespace") + "/" + r.PathValue("pod")); exists {
			fmt.Fprint(w, log.(*podLog).since(start))
		}
	})
	socket, err := net.Listen("tcp", fmt.Sprint(nodeAddress, ":", port))
	if err != nil {
		return status, err
	}
	(&httptest.Server{Listener: socket, Config: &http.Server{Handler: mux}}).StartTLS()
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeAddress}}
	status.DaemonEndpoints.KubeletEndpoint.Port = port
	return status, nil
}
