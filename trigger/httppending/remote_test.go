package httppending_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger"
	"github.com/trimtab-go/trimtab/trigger/external"
	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// overGRPC serves c's concurrency on loopback, and returns a client of it.
func overGRPC(t *testing.T, c *httppending.Counter) (client scaler.Scaler, fail func()) {
	service, err := external.NewServer(external.ServerConfig{
		Metrics: []external.Metric{{Name: "pending", Scaler: c.Concurrency(), Target: 5}},
	})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	service.Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	fail = func() { assert.NoError(t, service.Close()) }
	t.Cleanup(fail)

	remote, err := external.NewClient(external.ClientConfig{Address: listener.Addr().String(), Timeout: patience})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, remote.Close()) })
	return remote, fail
}

func TestSumOfProxiesOverGRPC(t *testing.T) {
	east, _ := overGRPC(t, loaded(t, 3))
	west, failWest := overGRPC(t, loaded(t, 4))
	sum, err := trigger.NewSum(trigger.SumConfig{Parts: map[string]scaler.Scaler{"east": east, "west": west}, Timeout: patience})
	require.NoError(t, err)
	want := active(7)
	want.Metrics = []scaler.Metric{{Name: "pending", Value: 7, Target: scaler.AverageValue(5)}}

	now := time.Now()
	got, err := sum.Measure(t.Context(), scaler.Request{Now: now})
	require.NoError(t, err)
	assert.Equal(t, want, got)

	failWest()
	got, err = sum.Measure(t.Context(), scaler.Request{Now: now.Add(15 * time.Second), LastPoll: now})
	require.NoError(t, err)
	assert.Equal(t, want.Metrics, got.Metrics)
	assert.Contains(t, got.Note, `part "west"`)

	_, err = sum.Measure(t.Context(), scaler.Request{Now: now.Add(2 * time.Minute), LastPoll: now})
	assert.ErrorContains(t, err, `part "west"`)
}
