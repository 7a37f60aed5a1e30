package httppending

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// An attemptBody lends the request's body to one attempt. A transport closes the
// body even when it could not connect, so closing is left to the server.
type attemptBody struct {
	body   io.Reader
	commit func()
	left   int64 // negative if the length is unknown
	ended  atomic.Bool
}

// Read leaves the body alone once it has ended. A transport reads once more after
// the last byte, and if the response has begun by then, the server has closed the
// body: that error would cut the response short.
func (b *attemptBody) Read(p []byte) (int, error) {
	b.commit()
	if b.ended.Load() {
		return 0, io.EOF
	}
	n, err := b.body.Read(p)
	if b.left -= int64(n); b.left == 0 || errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}

func (*attemptBody) Close() error { return nil }

// answerEarly lets a response begin while its request's body is still arriving.
// An HTTP/1 server would first wait for the rest and throw it away. Since that rest
// may now never be read, the connection cannot carry another request.
func answerEarly(w http.ResponseWriter, response *http.Response) {
	if http.NewResponseController(w).EnableFullDuplex() == nil {
		response.Header.Set("Connection", "close")
	}
}

// maxReadAhead bounds what a waiting request holds in memory.
const maxReadAhead = 64 << 10

// readAhead starts to read a small body into memory. An HTTP/1 server watches
// for a hang-up only once the body is consumed, so without this a client that
// gave up would keep its seat, and have its request sent after all.
func readAhead(r *http.Request) *http.Request {
	if r.ProtoMajor != 1 || r.Body == nil || r.ContentLength <= 0 || r.ContentLength > maxReadAhead || r.Header.Get("Expect") != "" {
		return r
	}
	body := r.Body
	load := sync.OnceValue(func() io.Reader {
		data, err := io.ReadAll(io.LimitReader(body, maxReadAhead))
		if err != nil {
			return io.MultiReader(bytes.NewReader(data), readerFunc(func([]byte) (int, error) { return 0, err }))
		}
		return io.MultiReader(bytes.NewReader(data), body)
	})
	go load()
	held := *r
	held.Body = io.NopCloser(readerFunc(func(p []byte) (int, error) { return load().Read(p) }))
	return &held
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
