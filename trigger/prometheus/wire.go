package prometheus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/fetch"
)

// maxGetBytes leaves room in the 8 kB that proxies commonly allow a request line.
const maxGetBytes = 6000

// wire carries the requests of client_golang's API client. The library's own
// carrier reads bodies of any size, and quotes URLs in its errors.
type wire struct {
	http        *fetch.Client
	sendTimeout bool
}

func (w *wire) URL(endpoint string, _ map[string]string) *url.URL {
	return w.http.URL().JoinPath(endpoint)
}

// Do returns a body only if it is a complete and successful answer.
func (w *wire) Do(ctx context.Context, req *http.Request) (*http.Response, []byte, error) {
	// The library posts a form, and repeats it as a GET only if Do returns a
	// refusal as a response, which it never does.
	form, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, nil, err
	}
	resp, err := w.send(ctx, *req.URL, string(form)+w.timeout(ctx))
	if errors.Is(err, fetch.ErrTooLarge) {
		err = fmt.Errorf("%w; %s", err, aggregate)
	}
	if err == nil {
		err = vet(resp)
	}
	if err != nil {
		return nil, nil, err
	}
	return &http.Response{StatusCode: resp.Status, Body: http.NoBody}, resp.Body, nil
}

// timeout tells the server when to give up, in seconds: the library's option
// would write 1.5s, which Prometheus refuses.
func (w *wire) timeout(ctx context.Context) string {
	deadline, ok := ctx.Deadline()
	if !ok || !w.sendTimeout {
		return ""
	}
	// A little after the caller, who should see its own deadline as the cause.
	left := max(time.Until(deadline), 0) + 100*time.Millisecond
	return "&timeout=" + strconv.FormatFloat(left.Seconds(), 'f', 3, 64)
}

// send prefers GET, which is all that KEDA sends and so all that some proxies
// allow. A query that may be too long for a URL is tried as a POST first.
func (w *wire) send(ctx context.Context, u url.URL, form string) (*fetch.Response, error) {
	if len(form) > maxGetBytes {
		resp, err := w.http.PostForm(ctx, &u, form)
		if err != nil || !refusesMethod(resp.Status) {
			return resp, err
		}
	}
	u.RawQuery = form
	return w.http.Get(ctx, &u)
}

func refusesMethod(status int) bool {
	switch status {
	case http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	}
	return false
}
