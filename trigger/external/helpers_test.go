package external_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/test/bufconn"

	"github.com/trimtab-go/trimtab/internal/push"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/external"
)

const (
	marker   = "s3cret-MARKER"
	patience = 30 * time.Second
	tick     = 5 * time.Millisecond
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type service interface{ Register(grpc.ServiceRegistrar) }

// A host is a gRPC server on a loopback port, which it holds for the whole test.
// While it is down, it hangs up on whoever connects.
type host struct {
	address      string
	open, opened atomic.Int64 // connections

	start  func() *grpc.Server
	server atomic.Pointer[grpc.Server]
	conns  atomic.Pointer[handoff]
}

func serve(t testing.TB, s service, options ...grpc.ServerOption) *host {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	h := &host{address: listener.Addr().String()}
	h.start = func() *grpc.Server {
		server := grpc.NewServer(append(options, grpc.StatsHandler(h))...)
		s.Register(server)
		return server
	}
	h.restart()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			h.conns.Load().offer(conn)
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		h.kill()
	})
	return h
}

// kill cuts every connection without a goodbye.
func (h *host) kill() { h.server.Load().Stop() }

func (h *host) restart() {
	server, conns := h.start(), &handoff{conns: make(chan net.Conn), closed: make(chan struct{})}
	h.server.Store(server)
	h.conns.Store(conns)
	go func() { _ = server.Serve(conns) }()
}

func (h *host) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (h *host) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (h *host) HandleRPC(context.Context, stats.RPCStats)                         {}

func (h *host) HandleConn(_ context.Context, event stats.ConnStats) {
	if _, begins := event.(*stats.ConnBegin); begins {
		h.opened.Add(1)
		h.open.Add(1)
	} else {
		h.open.Add(-1)
	}
}

func (h *host) awaitOpen(t *testing.T, want int64) {
	t.Helper()
	require.Eventually(t, func() bool { return h.open.Load() == want }, patience, tick, "want %d open connections", want)
}

// A handoff is a listener that a server can close without freeing the port.
type handoff struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *handoff) offer(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		conn.Close()
	}
}

func (l *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *handoff) Close() error   { l.once.Do(func() { close(l.closed) }); return nil }
func (l *handoff) Addr() net.Addr { return &net.TCPAddr{} }

func dial(t testing.TB, target string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(target, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// inMemory connects to s without a socket, for tests in virtual time.
func inMemory(t *testing.T, s service) *grpc.ClientConn {
	t.Helper()
	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	s.Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return dial(t, "passthrough:///memory",
		grpc.WithStaticStreamWindowSize(1<<16),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
}

func newServer(t testing.TB, cfg external.ServerConfig) *external.Server {
	t.Helper()
	s, err := external.NewServer(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// jobs is one metric with a target of 5.
func jobs(s scaler.Scaler) []external.Metric {
	return []external.Metric{{Name: "jobs", Scaler: s, Target: 5}}
}

func newClient(t testing.TB, cfg external.ClientConfig) *external.Client {
	t.Helper()
	if cfg.Conn == nil {
		cfg.Timeout = patience // real time, perhaps on a busy machine
	}
	c, err := external.NewClient(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func measure(t testing.TB, s scaler.Scaler) (scaler.Reading, error) {
	return s.Measure(t.Context(), scaler.Request{Now: time.Now()})
}

func mustMeasure(t testing.TB, s scaler.Scaler) scaler.Reading {
	t.Helper()
	reading, err := measure(t, s)
	require.NoError(t, err)
	return reading
}

func countWakes(t testing.TB, p scaler.Pusher) *atomic.Int64 {
	var wakes atomic.Int64
	t.Cleanup(p.OnPush(func() { wakes.Add(1) }))
	return &wakes
}

// backend is a scaler whose answers a test sets.
type backend struct {
	push.Listeners
	answer atomic.Pointer[scaler.Func]
	reads  atomic.Int64
}

func newBackend(value float64) *backend {
	b := new(backend)
	b.set(scaler.Reading{Value: value}, nil)
	return b
}

func (b *backend) do(f scaler.Func) { b.answer.Store(&f) }

func (b *backend) set(r scaler.Reading, err error) {
	b.do(func(context.Context, scaler.Request) (scaler.Reading, error) { return r, err })
}

func (b *backend) hang() {
	b.do(func(ctx context.Context, _ scaler.Request) (scaler.Reading, error) {
		<-ctx.Done()
		return scaler.Reading{}, ctx.Err()
	})
}

func (b *backend) Measure(ctx context.Context, req scaler.Request) (scaler.Reading, error) {
	b.reads.Add(1)
	return (*b.answer.Load())(ctx, req)
}

func (b *backend) OnPush(wake func()) (stop func()) { return b.Add(wake) }

type logs struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logs) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
