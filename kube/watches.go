package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// watches follow the metadata of kinds, to tell when an object has changed
// without asking the API server or holding the object.
type watches struct {
	cluster  cluster.Cluster
	lifetime context.Context // of the watches on one namespace

	mu      sync.Mutex
	byScope map[scope]*watch
}

// A scope is a kind in one namespace, or in all if that is empty.
type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (s scope) object() *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(s.kind)
	return object
}

// A watch does not change once it is in [watches].
type watch struct {
	cache    cache.Cache
	informer cache.Informer // nil until the scope has proved listable
	refused  bool
	nextTry  time.Time
}

// watchRetry is how soon a scope that could not be watched is tried again.
const watchRetry = 5 * time.Minute

// version returns an object's resourceVersion as last watched, or "" if no watch
// can tell.
func (ws *watches) version(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) string {
	everywhere := scope{kind: kind}
	ws.mu.Lock()
	w := ws.byScope[everywhere]
	if (w == nil || w.informer == nil) && ws.lifetime.Err() == nil {
		w = ws.byScope[scope{kind, key.Namespace}]
	}
	ws.mu.Unlock()
	object := everywhere.object()
	if w == nil || w.informer == nil || !w.informer.HasSynced() || w.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	return object.ResourceVersion
}

// start begins to watch a kind, if that is allowed. Failure is no error: objects
// of the kind are then read from the API server each time.
//
// The manager's cache may cover any namespaces, and never counts as synced again
// once one of its informers is refused. So it gets only kinds that are allowed in all.
func (ws *watches) start(ctx context.Context, kind schema.GroupVersionKind, namespace string) {
	if ws.ensure(ctx, scope{kind: kind}).refused && namespace != "" {
		ws.ensure(ctx, scope{kind, namespace})
	}
}

func (ws *watches) ensure(ctx context.Context, s scope) *watch {
	ws.mu.Lock()
	w := ws.byScope[s]
	if w != nil && (w.informer != nil || time.Now().Before(w.nextTry)) {
		ws.mu.Unlock()
		return w
	}
	ws.byScope[s] = &watch{nextTry: time.Now().Add(watchRetry)} // so that nobody else tries meanwhile
	ws.mu.Unlock()

	w, err := ws.open(ctx, s)
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err):
		w = &watch{refused: true, nextTry: time.Now().Add(watchRetry)}
	case err != nil:
		w = &watch{} // a timeout or an outage says nothing about permission
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byScope[s] = w
	return w
}

func (ws *watches) open(ctx context.Context, s scope) (_ *watch, err error) {
	// An informer without permission would retry and log for ever, so ask first.
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(s.kind.GroupVersion().WithKind(s.kind.Kind + "List"))
	c := ws.cluster
	if err := c.GetAPIReader().List(ctx, list, client.InNamespace(s.namespace), client.Limit(1)); err != nil {
		return nil, err
	}

	w := &watch{cache: c.GetCache()}
	if s.namespace != "" {
		w.cache, err = cache.New(c.GetConfig(), cache.Options{
			HTTPClient: c.GetHTTPClient(), Scheme: c.GetScheme(), Mapper: c.GetRESTMapper(),
			DefaultNamespaces: map[string]cache.Config{s.namespace: {}}, DefaultTransform: Trim,
		})
		if err != nil {
			return nil, err
		}
	}
	if w.informer, err = w.cache.GetInformer(ctx, s.object(), cache.BlockUntilSynced(false)); err != nil {
		return nil, err
	}
	if s.namespace != "" {
		go func() { _ = w.cache.Start(ws.lifetime) }() // one that fails never syncs, and so is never believed
	}
	return w, nil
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
