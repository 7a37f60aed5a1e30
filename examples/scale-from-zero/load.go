package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// A load is a number of clients that each send one request after another.
type load struct {
	sent, failed atomic.Int64

	ctx     context.Context
	url     string
	out     *log.Logger
	client  *http.Client
	clients []*atomic.Bool // each tells one client to quit after its request
	wg      sync.WaitGroup
}

func newLoad(ctx context.Context, url string, out *log.Logger) *load {
	return &load{ctx: ctx, url: url, out: out, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}}
}

func (l *load) setClients(n int) {
	for len(l.clients) < n {
		quit := new(atomic.Bool)
		l.clients = append(l.clients, quit)
		l.wg.Go(func() {
			for !quit.Load() {
				if err := l.send(fmt.Sprint("request ", l.sent.Add(1))); err != nil {
					l.failed.Add(1)
					l.out.Printf("a request failed: %v", err)
					return // failures are quick, so going on would be a flood
				}
			}
		})
	}
	for _, quit := range l.clients[n:] {
		quit.Store(true)
	}
	l.clients = l.clients[:n]
}

// send uses POST, which net/http does not repeat, so that no failure is hidden.
func (l *load) send(body string) error {
	req, err := http.NewRequestWithContext(l.ctx, http.MethodPost, l.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := l.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	echoed, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK || string(echoed) != body {
		return fmt.Errorf("%s: got %s, %q", body, resp.Status, echoed)
	}
	return nil
}

func (l *load) stop() {
	l.setClients(0)
	l.wg.Wait()
}
