package httppending_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/trigger/httppending"
)

func TestReplicaAnswersWhileTheBodyIsArriving(t *testing.T) {
	for framing, parts := range map[string][2]string{
		"Content-Length: 8":          {"one\n", "two\n"},
		"Transfer-Encoding: chunked": {"4\r\none\n\r\n", "4\r\ntwo\n\r\n0\r\n\r\n"},
	} {
		t.Run(framing, func(t *testing.T) {
			p := newProxy(t, httppending.GateOptions{})
			require.NoError(t, p.AddBackend(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				controller := http.NewResponseController(w)
				assert.NoError(t, controller.EnableFullDuplex())
				for lines := bufio.NewScanner(r.Body); lines.Scan(); {
					fmt.Fprint(w, lines.Text())
					_ = controller.Flush()
				}
			})).URL))

			conn := dial(t, p.server, "POST / HTTP/1.1\r\nHost: a\r\n"+framing+"\r\n\r\n"+parts[0])
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.True(t, resp.Close, "the rest of a body must not be taken for the next request")
			_, err = io.WriteString(conn, parts[1])
			require.NoError(t, err)
			got, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.Equal(t, "onetwo", string(got))
			await(t, 0, p.counter.InFlight)
		})
	}
}

// A transport reads once more after the last byte of a body. On a busy machine
// the response has begun by then, and the server has closed the body. An error
// from that read makes the transport cut the response short.
func TestBodyEndsCleanlyAfterTheResponseHasBegun(t *testing.T) {
	const text = "body"
	sent := make(chan io.Reader, 1)
	p := newProxy(t, httppending.GateOptions{Rewrite: func(pr *httputil.ProxyRequest) {
		sent <- pr.Out.Body
		pr.Out.Body = io.NopCloser(io.LimitReader(iotest.OneByteReader(pr.Out.Body), int64(len(text))))
	}})
	require.NoError(t, p.AddBackend(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		echo(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})).URL))

	resp, err := p.server.Client().Post(p.server.URL, "text/plain", strings.NewReader(text))
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.False(t, resp.Close, "an ordinary request keeps its connection")
	_, err = (<-sent).Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
