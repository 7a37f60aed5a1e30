package httppending_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// A network carries real HTTP over pipes, which work in virtual time. A host
// with no server refuses connections, and the host "silent" never answers.
type network struct {
	t         *testing.T
	listeners sync.Map
	dials     atomic.Int32
}

// newGate returns a gate whose replicas are on a network of its own.
func newGate(t *testing.T, c httppending.GateOptions) (*httppending.Gate, *network) {
	n := &network{t: t}
	transport := &http.Transport{DialContext: n.dial}
	t.Cleanup(transport.CloseIdleConnections)
	c.Transport = transport
	gate, err := httppending.NewGate(c)
	require.NoError(t, err)
	return gate, n
}

// serve starts a server. kill drops its connections, as a dying process does.
func (n *network) serve(host string, h http.Handler) (kill func()) {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners.Store(host+":80", l)
	server := &http.Server{Handler: h}
	go func() { _ = server.Serve(l) }()
	kill = func() { server.Close() }
	n.t.Cleanup(kill)
	return kill
}

func (n *network) dial(_ context.Context, _, addr string) (net.Conn, error) {
	n.dials.Add(1)
	if addr == "silent:80" {
		<-n.t.Context().Done()
	}
	if found, ok := n.listeners.Load(addr); ok {
		l := found.(*pipeListener)
		client, server := net.Pipe()
		select {
		case l.conns <- server:
			return client, nil
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// call posts a body straight to a handler.
func call(h http.Handler, body string) answer {
	return callWith(h, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
}

func callWith(h http.Handler, r *http.Request) answer {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return answer{w.Code, w.Body.String()}
}

func callLater(h http.Handler, body string) (wait func() answer) {
	return inBackground(func() answer { return call(h, body) })
}

func served(body string) answer { return answer{http.StatusOK, body} }
