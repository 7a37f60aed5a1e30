package httppending

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync/atomic"
	"time"
)

// A visit is one request's way through a gate.
type visit struct {
	gate     *Gate
	request  *http.Request
	deadline time.Time
	// seated says that the visit counts in gate.waiting. It keeps its seat
	// through refused connections, so that a newcomer cannot take it.
	seated atomic.Bool
}

// serve returns an error if it has written no response.
func (v *visit) serve(w http.ResponseWriter) error {
	defer v.leaveSeat()
	for {
		b, err := v.awaitBackend()
		if err != nil {
			return err
		}
		if refused, err := v.try(w, b); !refused {
			return err
		}
	}
}

func (v *visit) awaitBackend() (*backend, error) {
	g, ctx := v.gate, v.request.Context()
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		now := time.Now()
		if !now.Before(v.deadline) {
			return nil, errTimedOut
		}

		g.mu.Lock()
		b, retry := g.pick(now, v.deadline)
		sitsDown := b == nil && !v.seated.Load() && g.waiting < g.maxWaiting
		if sitsDown {
			g.waiting++
			v.seated.Store(true)
		}
		added := g.added
		g.mu.Unlock()

		switch {
		case b != nil:
			return b, nil
		case sitsDown:
			v.request = readAhead(v.request)
		case !v.seated.Load():
			return nil, errFull
		}
		select {
		case <-added:
		case <-time.After(retry.Sub(now)):
		case <-ctx.Done():
		}
	}
}

func (v *visit) leaveSeat() {
	if v.seated.Swap(false) {
		v.gate.mu.Lock()
		defer v.gate.mu.Unlock()
		v.gate.waiting--
	}
}

// try proxies the request to b, and releases b. If it reports a refusal, nothing
// was sent, read or written, and the request can be tried again.
func (v *visit) try(w http.ResponseWriter, b *backend) (refused bool, err error) {
	g := v.gate
	defer func() { g.release(b, refused) }() // the proxy panics to abort a response

	ctx, cancel := context.WithCancel(v.request.Context())
	defer cancel()
	a := &attempt{visit: v, cancel: cancel}
	defer a.stopTimer()
	r := v.request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { a.connecting() },
		GotConn: func(httptrace.GotConnInfo) { a.commit() },
	}))
	var body *attemptBody
	if r.Body != nil && r.ContentLength != 0 {
		body = &attemptBody{body: r.Body, commit: a.commit, left: r.ContentLength}
		r.Body = body
	}

	proxy := httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL.Scheme, pr.Out.URL.Host = b.scheme, b.host
			// The proxy has dropped what Go cannot parse, such as "ids=1;2". That
			// guards only middleware that has made a decision on the parsed form.
			if pr.In.Form == nil {
				pr.Out.URL.RawQuery = pr.In.URL.RawQuery
			}
			pr.SetXForwarded()
			if g.rewrite != nil {
				g.rewrite(pr)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			a.commit()
			if body != nil && !body.ended.Load() && r.ProtoMajor == 1 && response.StatusCode != http.StatusSwitchingProtocols {
				answerEarly(w, response)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		Transport:    g.transport,
		BufferPool:   &g.buffers,
		ErrorLog:     g.proxyLog,
	}
	proxy.ServeHTTP(w, r)

	// A dial error alone proves nothing: a transport dials again by itself when a
	// reused connection breaks, perhaps after the replica has seen the request.
	var opErr *net.OpError
	switch {
	case err == nil || a.committed.Load() || v.request.Context().Err() != nil:
		return false, err
	case ctx.Err() != nil:
		return false, errTimedOut
	default:
		return errors.As(err, &opErr) && opErr.Op == "dial", err
	}
}

// An attempt follows one try up to the point of no return.
type attempt struct {
	visit  *visit
	cancel func()
	// committed says that some of the request may have left the gate.
	committed atomic.Bool
	timer     atomic.Pointer[time.Timer]
}

// connecting holds a dial that hangs to the visit's deadline.
func (a *attempt) connecting() {
	if !a.committed.Load() && a.timer.Load() == nil {
		a.timer.Store(time.AfterFunc(time.Until(a.visit.deadline), a.cancel))
	}
}

func (a *attempt) commit() {
	if !a.committed.Swap(true) {
		a.stopTimer()
		a.visit.leaveSeat()
	}
}

func (a *attempt) stopTimer() {
	if timer := a.timer.Load(); timer != nil {
		timer.Stop()
	}
}
