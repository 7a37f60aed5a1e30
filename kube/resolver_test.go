package kube_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/kube/internal/kubetest"
	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/scaler"
)

// loadThrough loads an object through r, and returns the values that its
// trigger was given.
func loadThrough(t *testing.T, r *kube.Resolver, namespace, clusterNamespace, trigger string) (map[string]string, error) {
	got := map[string]string{}
	loader := manifest.Loader{Resolver: r, ClusterAuthNamespace: clusterNamespace, Types: manifest.Registry{
		"spy": func(spec *manifest.TriggerSpec) scaler.Trigger {
			maps.Copy(got, spec.Auth.All())
			maps.Copy(got, spec.Metadata.All())
			return scaler.Trigger{Scaler: scaler.Gauge(func() int { return 0 }), Target: scaler.Replicas()}
		},
	}}
	return got, loader.Load(t.Context(), manifest.File{Content: bytes.NewReader(fmt.Appendf(nil, `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web, namespace: %s}
spec:
  scaleTargetRef: {name: web}
  triggers: [{type: spy, %s}]`, namespace, trigger))}).Err()
}

func TestResolverPicksUpRotation(t *testing.T) {
	ns := namespace(t)
	ns.Deployment("web", 1)
	const setEnv = `spec: {template: {spec: {containers: [{name: app, image: app, env: [
  {name: QUEUE, value: %s}, {name: KEY, valueFrom: {secretKeyRef: {name: login, key: key}}}]}]}}}`
	ns.Patch("Deployment", "web", setEnv, "jobs")
	ns.Create(`
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: first, key: key-1}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: login}
data: {user: ann, other: cy}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: login}
spec:
  secretTargetRef: [{parameter: password, name: login, key: password}]
  configMapTargetRef: [{parameter: username, name: login, key: user}]`)
	config := ns.Controller(t)
	requests := countRequests(config)
	c := connect(t, ns, config)

	want := map[string]string{"password": "first", "username": "ann", "queueFromEnv": "jobs", "keyFromEnv": "key-1"}
	var r *kube.Resolver
	load := func() {
		t.Helper()
		r = c.Resolver(ns.Name, "")
		got, err := loadThrough(t, r, ns.Name, "", "authenticationRef: {name: login}, metadata: {queueFromEnv: QUEUE, keyFromEnv: KEY}")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	load()

	ns.Patch("Deployment", "web", "spec: {replicas: 5}")
	ns.Patch("Secret", "login", "metadata: {labels: {team: a}}")
	kubetest.Await(t, "a second look at both", true, func() bool {
		require.False(t, r.Changed(t.Context()))
		return len(ns.Requests(t, config.UserAgent, func(r kubetest.Request) bool { return r.Verb == "get" && r.Object.Resource == "deployments" })) > 1
	})
	awaitNoRequests(t, requests, func() { require.False(t, r.Changed(t.Context())) })

	for _, change := range []struct{ kind, name, patch, parameter, value string }{
		{"Secret", "login", "stringData: {password: second}", "password", "second"},
		{"Secret", "login", "stringData: {key: key-2}", "keyFromEnv", "key-2"},
		{"ConfigMap", "login", "data: {user: bo}", "username", "bo"},
		{"TriggerAuthentication", "login", "spec: {configMapTargetRef: [{parameter: username, name: login, key: other}]}", "username", "cy"},
		{"Deployment", "web", fmt.Sprintf(setEnv, "mail"), "queueFromEnv", "mail"},
	} {
		ns.Patch(change.kind, change.name, "%s", change.patch)
		kubetest.Await(t, change.patch, true, func() bool { return r.Changed(t.Context()) })
		want[change.parameter] = change.value
		load()
	}
}

func TestResolverSeesASecretComeAndGoWithoutAWatch(t *testing.T) {
	ns := namespace(t)
	c := connect(t, ns, account(t, ns, `{apiGroups: [""], resources: [secrets], verbs: [get]}`))
	secret := manifest.Ref{APIVersion: "v1", Kind: "Secret", Namespace: ns.Name, Name: "login"}

	r := c.Resolver(ns.Name, "")
	_, err := r.Fetch(t.Context(), secret)
	require.ErrorIs(t, err, manifest.ErrNotFound)
	assert.False(t, r.Changed(t.Context()))
	ns.Create("apiVersion: v1\nkind: Secret\nmetadata: {name: login}")
	assert.True(t, r.Changed(t.Context()))

	r = c.Resolver(ns.Name, "")
	_, err = r.Fetch(t.Context(), secret)
	require.NoError(t, err)
	assert.False(t, r.Changed(t.Context()))
	ns.Delete("Secret", "login")
	unreachable, cancel := context.WithCancel(t.Context())
	cancel()
	assert.False(t, r.Changed(unreachable), "not being able to look is no change")
	assert.True(t, r.Changed(t.Context()))
}

func TestPermissionInOneNamespaceLeavesAWiderCacheWorking(t *testing.T) {
	ns := namespace(t)
	ns.Create("apiVersion: v1\nkind: Secret\nmetadata: {name: login}")
	credentials := account(t, ns, `{apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}`)
	requests := countRequests(credentials)
	m := ns.Manager(credentials, cache.Options{
		DefaultNamespaces: map[string]cache.Config{"default": {}},
		ByObject:          map[client.Object]cache.ByObject{&corev1.Pod{}: {Namespaces: map[string]cache.Config{ns.Name: {}}}},
	})
	watching, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	c, err := kube.NewCluster(watching, m)
	require.NoError(t, err)
	kubetest.Run(t, m)

	var r *kube.Resolver
	fetch := func() {
		r = c.Resolver(ns.Name, "")
		_, err := r.Fetch(t.Context(), manifest.Ref{APIVersion: "v1", Kind: "Secret", Namespace: ns.Name, Name: "login"})
		require.NoError(t, err)
	}
	fetch()
	syncing, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
	defer cancel()
	require.True(t, m.GetCache().WaitForCacheSync(syncing), "a readiness probe would fail for ever")

	for _, token := range []string{"seen by the watch", "seen after it has ended"} {
		if watching.Err() == nil {
			awaitNoRequests(t, requests, func() { require.False(t, r.Changed(t.Context())) })
		}
		ns.Patch("Secret", "login", "stringData: {token: %s}", token)
		kubetest.Await(t, token, true, func() bool { return r.Changed(t.Context()) })
		fetch()
		stopWatching()
	}
}

func TestResolverStaysInItsNamespace(t *testing.T) {
	ns := namespace(t)
	vault := ns.Namespace(t)
	vault.Create(`
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {token: theirs}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: login}
spec: {secretTargetRef: [{parameter: token, name: login, key: token}]}
---
apiVersion: keda.sh/v1alpha1
kind: ClusterTriggerAuthentication
metadata: {name: %s}
spec: {secretTargetRef: [{parameter: token, name: login, key: token}]}`, vault.Name)
	c := connect(t, ns, ns.Controller(t))
	clusterWide := "metadata: {}, authenticationRef: {kind: ClusterTriggerAuthentication, name: " + vault.Name + "}"

	for _, clusterNamespace := range []string{"", vault.Name} {
		_, err := c.Resolver(ns.Name, clusterNamespace).Fetch(t.Context(), manifest.Ref{APIVersion: "v1", Kind: "Secret", Namespace: vault.Name, Name: "login"})
		require.ErrorIs(t, err, kube.ErrOtherNamespace)
		got, err := loadThrough(t, c.Resolver(ns.Name, clusterNamespace), ns.Name, clusterNamespace, "metadata: {}, authenticationRef: {name: login}")
		require.ErrorIs(t, err, manifest.ErrNotFound)
		assert.Empty(t, got)
	}
	_, err := c.Resolver(ns.Name, "").Fetch(t.Context(), manifest.Ref{APIVersion: "v1", Kind: "Namespace", Namespace: ns.Name, Name: vault.Name})
	require.ErrorContains(t, err, "not a namespaced kind")

	got, err := loadThrough(t, c.Resolver(ns.Name, ""), ns.Name, vault.Name, clusterWide)
	require.ErrorIs(t, err, kube.ErrOtherNamespace)
	assert.Empty(t, got)

	got, err = loadThrough(t, c.Resolver(ns.Name, vault.Name), ns.Name, vault.Name, clusterWide)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"token": "theirs"}, got)
}

func TestTrimDropsTheCopyOfASecret(t *testing.T) {
	trimmed, err := kube.Trim(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: "login", ResourceVersion: "7",
		Annotations:   map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"stringData":{"token":"secret"}}`},
		ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubectl"}},
	}})
	require.NoError(t, err)
	assert.Equal(t, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "login", ResourceVersion: "7"}}, trimmed)
}
