package httppending_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/trimtab-go/trimtab/trigger/httppending"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what should happen at once.
const patience = 30 * time.Second

func serve(t testing.TB, h http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func await(t *testing.T, want int, count func() int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, count()) }, patience, time.Millisecond)
}

// dial sends raw text to s.
func dial(t *testing.T, s *httptest.Server, text string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, s.Listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

const plainGet = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

// thenSignal sends on the channel each time h has returned or panicked.
func thenSignal(h http.Handler) (http.Handler, <-chan struct{}) {
	returned := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { returned <- struct{}{} }()
		h.ServeHTTP(w, r)
	}), returned
}

func TestCountEndsWhenTheClientHangsUp(t *testing.T) {
	c := httppending.NewCounter()
	s := serve(t, c.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	conn := dial(t, s, plainGet)
	await(t, 1, c.InFlight)
	conn.Close()
	await(t, 0, c.InFlight)
}

func TestCountEndsWhenTheHandlerPanics(t *testing.T) {
	c := httppending.NewCounter()
	h := c.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("oops") }))
	for _, w := range []http.ResponseWriter{httptest.NewRecorder(), &hijackable{}} {
		assert.PanicsWithValue(t, "oops", func() { h.ServeHTTP(w, &http.Request{}) })
		assert.Zero(t, c.InFlight())
	}
}

// hijackable looks like the HTTP/1 server's writer, but fails to hijack.
type hijackable struct{ httptest.ResponseRecorder }

func (*hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, http.ErrHijacked }

func TestCountEndsAfterAFailedHijack(t *testing.T) {
	c := httppending.NewCounter()
	c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _, err := w.(http.Hijacker).Hijack()
		assert.ErrorIs(t, err, http.ErrHijacked)
	})).ServeHTTP(&hijackable{}, &http.Request{})
	assert.Zero(t, c.InFlight())
}

func TestCountingAllocatesNothing(t *testing.T) {
	h := httppending.NewCounter().Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r := &http.Request{}
	for _, w := range []http.ResponseWriter{httptest.NewRecorder(), &hijackable{}} {
		assert.Zero(t, testing.AllocsPerRun(1000, func() { h.ServeHTTP(w, r) }))
	}
}

func TestStreamCountsUntilItEnds(t *testing.T) {
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			c, finish := httppending.NewCounter(), make(chan struct{})
			s := httptest.NewUnstartedServer(c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, hijacks := w.(http.Hijacker)
				assert.Equal(t, major == 1, hijacks, "the writer claims only what it can do")
				assert.NotNil(t, w.(interface{ CloseNotify() <-chan bool }).CloseNotify())
				assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience)))
				_, _ = io.WriteString(w, "one\n")
				w.(http.Flusher).Flush()
				<-finish
				_, _ = io.CopyN(w, strings.NewReader("two\n"), 4)
			})))
			s.EnableHTTP2 = major == 2
			s.StartTLS()
			defer s.Close()

			resp, err := s.Client().Get(s.URL)
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.Equal(t, major, resp.ProtoMajor)
			assert.Equal(t, 1, c.InFlight())
			close(finish)
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.Equal(t, "one\ntwo\n", string(body))
			await(t, 0, c.InFlight)
		})
	}
}

// unwrapper is other middleware's writer, which hides Hijack behind Unwrap.
type unwrapper struct{ http.ResponseWriter }

func (u unwrapper) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func TestHijackedConnectionOutlivesItsHandler(t *testing.T) {
	c, conns := httppending.NewCounter(), make(chan net.Conn, 1)
	h, returned := thenSignal(c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		assert.NoError(t, err)
		conns <- conn
	})))
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(unwrapper{w}, r) }))
	client := dial(t, s, plainGet)
	conn := <-conns
	<-returned
	assert.Equal(t, 1, c.InFlight())
	assert.IsType(t, &net.TCPConn{}, conn.(interface{ NetConn() net.Conn }).NetConn())

	_, err := io.WriteString(conn, "still here")
	require.NoError(t, err)
	require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.Equal(t, "still here", string(got))
	assert.Equal(t, 1, c.InFlight(), "half closed is still open")

	require.NoError(t, conn.Close())
	assert.Zero(t, c.InFlight())
	assert.Error(t, conn.Close())
	assert.Zero(t, c.InFlight(), "closing twice ends the request once")
}

func TestHandlerOutlivesItsHijackedConnection(t *testing.T) {
	c := httppending.NewCounter()
	h, returned := thenSignal(c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		assert.NoError(t, err)
		conn.Close()
		conn.Close()
		assert.Equal(t, 1, c.InFlight())
	})))
	dial(t, serve(t, h), plainGet)
	<-returned
	assert.Zero(t, c.InFlight())
}

func TestDroppedHijackedConnectionEndsWhenCollected(t *testing.T) {
	c := httppending.NewCounter()
	h, returned := thenSignal(c.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _, err := w.(http.Hijacker).Hijack()
		assert.NoError(t, err)
		panic("oops")
	})))
	dial(t, serve(t, h), plainGet)
	<-returned
	await(t, 0, func() int { runtime.GC(); return c.InFlight() })
}

// echoSocket returns at once, and leaves the WebSocket to a goroutine.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	go func() {
		conn := websocket.NetConn(context.Background(), socket, websocket.MessageText)
		defer conn.Close()
		_, _ = io.Copy(conn, conn)
	}()
}

func openSocket(t *testing.T, s *httptest.Server) *websocket.Conn {
	t.Helper()
	socket, _, err := websocket.Dial(t.Context(), s.URL, &websocket.DialOptions{HTTPClient: s.Client()}) //nolint:bodyclose // the socket owns it
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return socket
}

func assertEchoes(t *testing.T, socket *websocket.Conn) {
	t.Helper()
	require.NoError(t, socket.Write(t.Context(), websocket.MessageText, []byte("hello")))
	_, got, err := socket.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "hello", string(got))
}

func TestWebSocketCountsUntilItCloses(t *testing.T) {
	c := httppending.NewCounter()
	h, returned := thenSignal(c.Wrap(http.HandlerFunc(echoSocket)))
	socket := openSocket(t, serve(t, h))
	<-returned
	assertEchoes(t, socket)
	assert.Equal(t, 1, c.InFlight())
	require.NoError(t, socket.Close(websocket.StatusNormalClosure, ""))
	await(t, 0, c.InFlight)
}

func TestConcurrentRequestsGetTheirOwnResponses(t *testing.T) {
	c := httppending.NewCounter()
	s := serve(t, c.Wrap(http.HandlerFunc(echo)))
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			for j := range 50 {
				body := fmt.Sprint(i, j)
				assert.Equal(t, answer{http.StatusOK, body}, post(s, body))
			}
		})
	}
	clients.Wait()
	await(t, 0, c.InFlight)
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

type answer struct {
	status int
	body   string
}

// post returns a failure as an answer with status 0.
func post(s *httptest.Server, body string) answer { return postFrom(s, strings.NewReader(body)) }

func postFrom(s *httptest.Server, body io.Reader) answer {
	resp, err := s.Client().Post(s.URL, "text/plain", body)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{resp.StatusCode, string(got)}
}

// inBackground starts f, and returns a function that waits for its result.
func inBackground[T any](f func() T) (wait func() T) {
	result := make(chan T, 1)
	go func() { result <- f() }()
	return func() T { return <-result }
}
