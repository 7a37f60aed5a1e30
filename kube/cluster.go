package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A Cluster makes workloads, pod sources and resolvers that share one set of
// watches. It is safe for concurrent use, and has nothing to close.
type Cluster struct {
	client  client.Client
	live    client.Reader
	cache   cache.Cache
	metrics metrics.PodMetricsesGetter

	mu      sync.Mutex
	watches map[schema.GroupVersionKind]*watch
}

// NewCluster returns a Cluster that works through the client and cache of c,
// which is usually a controller-runtime manager. Call it once for each manager,
// before starting that; what it makes works once the manager runs.
//
// It makes the cache watch pods. See [Trim] for keeping them small.
func NewCluster(ctx context.Context, c cluster.Cluster) (*Cluster, error) {
	podMetrics, err := metrics.NewForConfigAndClient(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a client for metrics.k8s.io: %w", err)
	}
	if err := c.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, labelIndex, labelPairs); err != nil {
		return nil, fmt.Errorf("indexing pods by label: %w", err)
	}
	return &Cluster{
		client: c.GetClient(), live: c.GetAPIReader(), cache: c.GetCache(), metrics: podMetrics,
		watches: map[schema.GroupVersionKind]*watch{},
	}, nil
}

// A watch follows the metadata of one kind, to tell when an object has changed
// without asking the API server or holding the object.
type watch struct {
	informer cache.Informer // nil until the kind has proved listable
	nextTry  time.Time
}

// watchRetry is how soon a kind that could not be watched is tried again.
const watchRetry = 5 * time.Minute

// cachedVersion returns an object's resourceVersion as last watched, or "" if
// the cache cannot tell.
func (c *Cluster) cachedVersion(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) string {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	c.mu.Lock()
	w := c.watches[kind]
	synced := w != nil && w.informer != nil && w.informer.HasSynced()
	c.mu.Unlock()
	if !synced || c.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	return object.ResourceVersion
}

// startWatch begins to watch a kind, if that is allowed. Failure is no error:
// objects of the kind are then read from the API server each time.
func (c *Cluster) startWatch(ctx context.Context, kind schema.GroupVersionKind, namespace string) {
	c.mu.Lock()
	w := c.watches[kind]
	if w != nil && (w.informer != nil || time.Now().Before(w.nextTry)) {
		c.mu.Unlock()
		return
	}
	w = &watch{nextTry: time.Now().Add(watchRetry)}
	c.watches[kind] = w
	c.mu.Unlock()

	// An informer without permission would retry and log for ever, so ask first.
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	var informer cache.Informer
	err := c.live.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
	if err == nil {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		informer, err = c.cache.GetInformer(ctx, object, cache.BlockUntilSynced(false))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		w.informer = informer
	case !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err):
		w.nextTry = time.Time{} // a timeout or an outage says nothing about permission
	}
}

// freshness tells whether something read from the API server still stands.
//
// The cache may be behind what was read, above all after a write of our own.
// So a copy stands while the cache shows either the copy's version, or the one
// that it showed just before the copy was read.
type freshness struct{ read, cachedBefore string }

func (f freshness) standsAt(cached string) bool {
	return cached != "" && (cached == f.read || cached == f.cachedBefore)
}
