package all_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/all"
)

func ExampleTypes() {
	fmt.Println(slices.Sorted(maps.Keys(all.Types(all.Options{}))))
	// Output: [cpu cron external external-push memory metrics-api prometheus]
}

func TestEveryTypeLoadsWithoutDialling(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()

	loader := manifest.Loader{Types: all.Types(all.Options{})}
	result := loader.Load(t.Context(), manifest.File{Content: strings.NewReader(strings.ReplaceAll(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: app}
spec:
  scaleTargetRef: {name: app}
  triggers:
    - {type: cpu, metricType: Utilization, metadata: {value: "70"}}
    - {type: memory, metricType: AverageValue, metadata: {value: 1Gi}}
    - {type: cron, metadata: {timezone: UTC, start: 0 8 * * *, end: 0 9 * * *, desiredReplicas: "2"}}
    - {type: prometheus, metadata: {serverAddress: "http://ADDRESS", query: up, threshold: "1"}}
    - {type: metrics-api, metadata: {url: "http://ADDRESS", valueLocation: jobs, targetValue: "1"}}
    - {type: external, metadata: {scalerAddress: "ADDRESS"}}
    - {type: external-push, metadata: {scalerAddress: "ADDRESS"}}
`, "ADDRESS", listener.Addr().String()))})
	require.Empty(t, result.Problems)
	assert.Len(t, result.Objects[0].Config.Triggers, len(loader.Types))

	// Connections are accepted in order, so one from the loader would come first.
	own, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer own.Close()
	first, err := listener.Accept()
	require.NoError(t, err)
	defer first.Close()
	assert.Equal(t, own.LocalAddr().String(), first.RemoteAddr().String())
	require.NoError(t, result.Close())
}
