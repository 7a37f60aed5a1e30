package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// labelIndex finds a workload's pods without going through all of a namespace's.
const labelIndex = "trimtab.label"

func labelPairs(pod client.Object) []string {
	pairs := make([]string, 0, len(pod.GetLabels()))
	for key, value := range pod.GetLabels() {
		pairs = append(pairs, key+"="+value)
	}
	return pairs
}

// pods lists from the cache. The result shares its memory, and is read-only.
func (c *Cluster) pods(ctx context.Context, namespace string, selector labels.Selector) ([]corev1.Pod, error) {
	options := []client.ListOption{
		client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy,
	}
	requirements, _ := selector.Requirements()
	for _, r := range slices.Backward(requirements) {
		// Backwards, since the likes of app.kubernetes.io/component sort before
		// the more telling instance and name. Any one would be correct.
		if value, exact := selector.RequiresExactMatch(r.Key()); exact {
			options = append(options, client.MatchingFields{labelIndex: r.Key() + "=" + value})
			break
		}
	}
	var list corev1.PodList
	err := c.cache.List(ctx, &list, options...)
	return list.Items, err
}

func countReady(pods []corev1.Pod) (ready int) {
	for i := range pods {
		pod := &pods[i]
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && readyCondition(pod).Status == corev1.ConditionTrue {
			ready++
		}
	}
	return ready
}

// readyCondition returns the zero condition if the pod has none.
func readyCondition(pod *corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c
		}
	}
	return corev1.PodCondition{}
}
