package httppending_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/trigger/httppending"
)

// lateServer binds a port, so that nobody else can take it, but the kernel
// refuses connections to it until listen is called.
func lateServer(t *testing.T, h http.Handler) (url string, listen func()) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	socket := os.NewFile(uintptr(fd), "socket")
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	addr, err := syscall.Getsockname(fd)
	require.NoError(t, err)
	return fmt.Sprint("http://127.0.0.1:", addr.(*syscall.SockaddrInet4).Port), func() {
		require.NoError(t, syscall.Listen(fd, 16))
		listener, err := net.FileListener(socket)
		require.NoError(t, err)
		s := &httptest.Server{Listener: listener, Config: &http.Server{Handler: h}}
		s.Start()
		t.Cleanup(s.Close)
	}
}

func TestBodySurvivesRefusedConnections(t *testing.T) {
	for name, tc := range map[string]struct {
		size    int
		chunked bool
	}{"empty": {}, "small": {size: 100}, "large": {size: 100_000}, "chunked": {size: 1000, chunked: true}} {
		t.Run(name, func(t *testing.T) {
			var attempts, seen atomic.Int32
			p := newProxy(t, httppending.GateOptions{Rewrite: func(*httputil.ProxyRequest) { attempts.Add(1) }})
			url, listen := lateServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { seen.Add(1); echo(w, r) }))
			require.NoError(t, p.AddBackend(url))

			text := strings.Repeat("0123456789", tc.size)
			var body io.Reader = strings.NewReader(text)
			if tc.chunked {
				body = io.MultiReader(body) // hides the length
			}
			held := inBackground(func() answer { return postFrom(p.server, body) })
			await(t, 3, func() int { return min(int(attempts.Load()), 3) })
			listen()
			assert.Equal(t, served(text), held())
			assert.EqualValues(t, 1, seen.Load())
		})
	}
}
