package kubetest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Manager returns a manager that serves nothing and watches only the namespace,
// beside any in options, so that tests can share a plane.
func (n *Namespace) Manager(credentials *rest.Config, options cache.Options) manager.Manager {
	n.t.Helper()
	namespaces := map[string]cache.Config{n.Name: {}}
	maps.Copy(namespaces, options.DefaultNamespaces)
	options.DefaultNamespaces = namespaces
	m, err := manager.New(credentials, manager.Options{
		Cache:      options,
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(n.t, err)
	return m
}

// Run runs m until stop is called or the test ends.
func Run(t testing.TB, m manager.Manager) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- m.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-result)
	})
	t.Cleanup(stop)
	syncing, done := context.WithTimeout(ctx, Patience)
	defer done()
	require.True(t, m.GetCache().WaitForCacheSync(syncing), "the cache did not sync")
	return stop
}

// History returns a function that gives every count a Deployment has been asked
// to have from now on, in order and with none missed.
func (n *Namespace) History(name string) func() []int {
	n.t.Helper()
	deployments := n.clientset.AppsV1().Deployments(n.Name)
	only := "metadata.name=" + name
	list, err := deployments.List(n.t.Context(), metav1.ListOptions{FieldSelector: only})
	require.NoError(n.t, err)
	require.Len(n.t, list.Items, 1)
	changes, err := deployments.Watch(n.t.Context(), metav1.ListOptions{FieldSelector: only, ResourceVersion: list.ResourceVersion})
	require.NoError(n.t, err)
	n.t.Cleanup(changes.Stop)

	counts, generation := []int{int(*list.Items[0].Spec.Replicas)}, list.Items[0].Generation
	return func() []int {
		n.t.Helper()
		for latest := n.Get("Deployment", name).GetGeneration(); generation < latest; {
			d, ok := (<-changes.ResultChan()).Object.(*appsv1.Deployment)
			require.True(n.t, ok, "the watch ended early")
			counts, generation = append(counts, int(*d.Spec.Replicas)), d.Generation
		}
		counts = slices.Compact(counts)
		return slices.Clone(counts)
	}
}
