package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/kube/internal/kubetest"
)

// The tests here make their own pods. One controller is named only to have
// metrics.k8s.io served.
var shared = kubetest.Shared{Controllers: []string{"serviceaccount"}}

func TestMain(m *testing.M) { shared.Main(m) }

func namespace(t *testing.T) *kubetest.Namespace {
	t.Parallel()
	return shared.Plane(t).Namespace(t)
}

func connect(t *testing.T, ns *kubetest.Namespace, credentials *rest.Config) *kube.Cluster {
	return connectWith(t, ns, credentials, cache.Options{DefaultTransform: kube.Trim})
}

func connectWith(t *testing.T, ns *kubetest.Namespace, credentials *rest.Config, options cache.Options) *kube.Cluster {
	m := ns.Manager(credentials, options)
	c, err := kube.NewCluster(t.Context(), m)
	require.NoError(t, err)
	kubetest.Run(t, m)
	// A cache may begin from a moment before the test's last write.
	kubetest.Await(t, "the pods in the cache", podVersions(t, ns, ns.Client), func() map[string]string { return podVersions(t, ns, m.GetCache()) })
	return c
}

func podVersions(t *testing.T, ns *kubetest.Namespace, from client.Reader) map[string]string {
	var pods corev1.PodList
	require.NoError(t, from.List(t.Context(), &pods, client.InNamespace(ns.Name)))
	versions := map[string]string{}
	for _, pod := range pods.Items {
		versions[pod.Name] = pod.ResourceVersion
	}
	return versions
}

// account returns credentials that may watch the namespace's pods, and do there
// what the given RBAC rules allow.
func account(t *testing.T, ns *kubetest.Namespace, rules string) *rest.Config {
	ns.Create(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: limited}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: limited}
rules: [{apiGroups: [""], resources: [pods], verbs: [list, watch]}, %s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: limited}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}
subjects: [{kind: ServiceAccount, name: limited, namespace: %s}]
`, rules, ns.Name)
	return ns.Account(t, ns.Name, "limited")
}
