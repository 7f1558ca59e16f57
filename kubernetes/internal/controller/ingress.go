package controller

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// watchedIngress keeps a status apart from the rest of an Ingress. So a new status can leave
// the translated object as it is, and with it all that has been made of that.
type watchedIngress struct {
	translated *networkingv1.Ingress // its status may be old while it is served
	version    string
	status     networkingv1.IngressStatus
}

// newWatchedIngress takes over in. last is nil, or any earlier version that may stand for it.
func newWatchedIngress(in *networkingv1.Ingress, last *watchedIngress) *watchedIngress {
	w := &watchedIngress{translated: in, version: in.ResourceVersion, status: in.Status}
	if last != nil && (change{last.translated, in}).isOfStatus() {
		w.translated = last.translated
	}
	return w
}

// GetObjectMeta has only what an informer and a write of the status need.
func (w *watchedIngress) GetObjectMeta() metav1.Object { return new(w.meta()) }

func (w *watchedIngress) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.translated.Namespace, Name: w.translated.Name, ResourceVersion: w.version}
}

// translatedOf returns the part of a watched object that is translated.
func translatedOf(value any) any {
	if w, isIngress := value.(*watchedIngress); isIngress {
		return w.translated
	}
	return value
}
