package httppending

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
)

// canHijack reports whether [http.ResponseController.Hijack] could succeed.
func canHijack(w http.ResponseWriter) bool {
	for {
		switch t := w.(type) {
		case http.Hijacker:
			return true
		case interface{ Unwrap() http.ResponseWriter }:
			w = t.Unwrap()
		default:
			return false
		}
	}
}

// A hijackWatcher is a ResponseWriter that notices a hijack, after which the
// handler's return no longer marks the end of the request. It has the optional
// methods of the HTTP/1 server's own writer, since many handlers assert them.
type hijackWatcher struct {
	http.ResponseWriter
	counter *Counter
	// release is set by a hijack. The handler and the connection each call it
	// once, and the later call ends the request.
	release func()
}

// watch takes the watcher from a pool, so that counting allocates nothing.
// net/http forbids the use of a writer once its handler has returned.
func (c *Counter) watch(w http.ResponseWriter) *hijackWatcher {
	watcher, ok := c.writers.Get().(*hijackWatcher)
	if !ok {
		watcher = &hijackWatcher{counter: c}
	}
	watcher.ResponseWriter = w
	return watcher
}

func (w *hijackWatcher) handlerReturned() {
	if w.release != nil {
		w.release()
		return
	}
	w.counter.end()
	w.ResponseWriter = nil
	w.counter.writers.Put(w)
}

func (w *hijackWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	counter := w.counter
	var oneDone atomic.Bool
	w.release = func() {
		if oneDone.Swap(true) {
			counter.end()
		}
	}
	counted := &countedConn{Conn: conn, closed: sync.OnceFunc(w.release)}
	// The runtime closes a connection that is dropped, say by a panic. Without
	// this it would keep the workload awake for ever.
	counted.cleanup = runtime.AddCleanup(counted, func(closed func()) { closed() }, counted.closed)
	return counted, buffered, nil
}

func (w *hijackWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *hijackWatcher) Flush() { _ = w.FlushError() }

func (w *hijackWatcher) FlushError() error {
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *hijackWatcher) WriteString(s string) (int, error) {
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps sendfile within reach.
func (w *hijackWatcher) ReadFrom(r io.Reader) (int64, error) {
	if from, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		return from.ReadFrom(r)
	}
	return io.Copy(w.ResponseWriter, r)
}

// CloseNotify is deprecated, but some frameworks assert it without checking.
func (w *hijackWatcher) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// A countedConn is a hijacked connection that reports its closing.
type countedConn struct {
	net.Conn
	closed  func()
	cleanup runtime.Cleanup
}

func (c *countedConn) Close() error {
	defer c.closed()
	c.cleanup.Stop()
	return c.Conn.Close()
}

// CloseWrite lets a tunnel pass on a half-close.
func (c *countedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// NetConn returns the server's own connection, as [crypto/tls.Conn.NetConn] does.
func (c *countedConn) NetConn() net.Conn { return c.Conn }
