package httppending_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/trigger/httppending"
)

type (
	rule    = httppending.Rule
	headers = []httppending.Header
)

func says(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func route(name string, rules ...rule) httppending.Route {
	return httppending.Route{Name: name, Rules: rules, Handler: says(name)}
}

func hosts(patterns ...string) rule { return rule{Hosts: patterns} }

func at(host, prefix string, h ...httppending.Header) rule {
	return rule{Hosts: []string{host}, PathPrefixes: []string{prefix}, Headers: h}
}

// request takes headers as alternating names and values.
func request(host, path string, header ...string) *http.Request {
	r := &http.Request{Host: host, URL: &url.URL{Path: path}, Header: http.Header{}}
	for i := 0; i < len(header); i += 2 {
		r.Header.Add(header[i], header[i+1])
	}
	return r
}

func match(rt *httppending.Router, r *http.Request) string {
	name, _ := rt.Match(r)
	return name
}

func TestRouteByHost(t *testing.T) {
	var rt httppending.Router
	require.NoError(t, rt.Set(
		route("any", rule{}),
		route("wide", hosts("*.example.com")),
		route("narrow", hosts("*.EU.example.com.")),
		route("exact", hosts("Shop.eu.example.com", "other.test:8080")),
		route("ip", hosts("127.0.0.1", "::1"), hosts("[2001:DB8::2]:80")),
	))
	for host, want := range map[string]string{
		"shop.eu.example.com": "exact", "SHOP.EU.Example.Com:443": "exact", "shop.eu.example.com.:80": "exact",
		"other.test": "exact", "other.test:9": "exact", "other.test:": "exact",
		"a.eu.example.com": "narrow", "a.shop.eu.example.com": "narrow",
		"eu.example.com": "wide", "a.b.c.example.com:80": "wide",
		"example.com": "any", "notexample.com": "any", "": "any", ".": "any", "[": "any",
		"127.0.0.1:80": "ip", "[::1]": "ip", "[::1]:8080": "ip", "[2001:db8::2]": "ip", "[::2]": "any",
	} {
		assert.Equal(t, want, match(&rt, request(host, "/")), "%q", host)
	}
}

func TestRouteByPath(t *testing.T) {
	var rt httppending.Router
	require.NoError(t, rt.Set(
		route("api", at("a", "/api")), route("v2", at("a", "api/v2/")), route("space", at("a", "/a b")),
		route("elsewhere", at("*", "/apis")), route("long", at("", "/api/v1")),
	))
	for path, want := range map[string]string{
		"/api": "api", "/api/": "api", "//api//": "api", "/api/v22": "api", "/api/v2x/y": "api",
		"/api/v1": "api", // the host outranks the path
		"/api/v2": "v2", "/api/v2/things/1": "v2", "/a%20b/c": "space", "/apis": "elsewhere",
		"/apix": "", "/API": "", "/": "",
	} {
		assert.Equal(t, want, match(&rt, httptest.NewRequest(http.MethodGet, "http://a"+path, nil)), path)
	}
}

func TestRouteByHeader(t *testing.T) {
	present, beta := httppending.Header{Name: "x-track"}, httppending.Header{Name: "X-TRACK", Value: new("beta")}
	var rt httppending.Router
	require.NoError(t, rt.Set(
		route("root", at("a", "/")),
		route("present", at("a", "/api", present)),
		route("value", at("a", "/api", beta)),
		route("empty", at("a", "/api", httppending.Header{Name: "X-Track", Value: new("")})),
		route("two", at("a", "/api", present, httppending.Header{Name: "X-User"})),
	))
	for want, header := range map[string][]string{
		"root":    {"X-User", "1"}, // a header mismatch falls back to a shorter prefix
		"present": {"X-Track", "Beta"},
		"value":   {"X-Track", "alpha", "X-Track", "beta"},
		"empty":   {"X-Track", ""},
		"two":     {"X-Track", "beta", "X-User", "1"},
	} {
		assert.Equal(t, want, match(&rt, request("a", "/api/x", header...)))
	}
}

func TestChangingRoutes(t *testing.T) {
	var rt httppending.Router
	r := request("a", "/")
	patterns := []string{"a"}
	require.NoError(t, rt.Set(route("old", hosts(patterns...)), route("new", hosts("a", "A"))))
	patterns[0] = "changed by the caller"
	assert.Equal(t, "old", match(&rt, r))

	require.NoError(t, rt.Set(route("old", hosts("b"))))
	assert.Equal(t, "new", match(&rt, r))
	require.NoError(t, rt.Set(route("old", hosts("a"))))
	assert.Equal(t, "old", match(&rt, r), "a replaced route keeps its seniority")
	assert.Empty(t, match(&rt, request("b", "/")))

	rt.Remove("old", "never added")
	assert.Equal(t, "new", match(&rt, r))
	rt.Remove("new")
	_, ok := rt.Match(r)
	assert.False(t, ok)
}

func TestNotFound(t *testing.T) {
	var rt httppending.Router
	assert.HTTPStatusCode(t, rt.ServeHTTP, http.MethodGet, "/", nil, http.StatusNotFound)
	rt.NotFound = says("lost")
	assert.HTTPBodyContains(t, rt.ServeHTTP, http.MethodGet, "/", nil, "lost")
}

func TestHostAndPathDoNotRunTogether(t *testing.T) {
	var rt httppending.Router
	require.NoError(t, rt.Set(route("long host", at("ab", "/c")), route("long path", at("a", "/bc"))))
	assert.Equal(t, "long host", match(&rt, request("ab", "/c")))
	assert.Equal(t, "long path", match(&rt, request("a", "/bc")))
}

func TestInvalidRouteChangesNothing(t *testing.T) {
	for want, bad := range map[string]httppending.Route{
		"needs a Name":                route("", rule{}),
		"needs a Handler":             {Name: "x", Rules: []rule{{}}},
		"needs a rule":                route("x"),
		`route "kept" is given twice`: route("kept", rule{}),
		"Rules[1]: the pattern in":    route("x", rule{}, hosts("a.*.b")),
		"Hosts[1] is not":             route("x", hosts("a", "*example.com")),
		"Hosts[0] is not":             route("x", hosts("https://user:MARKER@a/?token=MARKER")),
		"is not an ASCII":             route("x", hosts("a b")),
		"not an ASCII name":           route("x", hosts("bücher.test")),
		"an IP address":               route("x", hosts(":80")),
		"Name of Headers[0] is not":   route("x", rule{Headers: headers{{Name: "Authorization: MARKER"}}}),
		"Host header with Hosts":      route("x", rule{Headers: headers{{Name: "host"}}}),
	} {
		var rt httppending.Router
		require.NoError(t, rt.Set(route("kept", hosts("a"))))
		err := rt.Set(route("kept", hosts("b")), bad)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "MARKER")
		assert.Equal(t, "kept", match(&rt, request("a", "/")))
	}
}

func TestRouteRemovedWithRequestsInFlight(t *testing.T) {
	var rt httppending.Router
	c, finish := httppending.NewCounter(), make(chan struct{})
	slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { <-finish; echo(w, r) })
	require.NoError(t, rt.Set(httppending.Route{Name: "x", Rules: []rule{{}}, Handler: c.Wrap(slow)}))
	s := serve(t, &rt)
	first := inBackground(func() answer { return post(s, "early") })
	await(t, 1, c.InFlight)

	rt.Remove("x")
	assert.Equal(t, http.StatusNotFound, post(s, "late").status)
	assert.Equal(t, 1, c.InFlight())
	close(finish)
	assert.Equal(t, answer{http.StatusOK, "early"}, first())
	await(t, 0, c.InFlight)
}

func TestRequestsSeeAChangeWholeOrNotAtAll(t *testing.T) {
	var rt httppending.Router
	require.NoError(t, rt.Set(route("x", hosts("a")), route("y", hosts("b"))))
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for range 500 {
			assert.NoError(t, rt.Set(route("x", hosts("b")), route("y", hosts("a"))))
			assert.NoError(t, rt.Set(route("x", hosts("a")), route("y", hosts("b"))))
		}
	})
	for range 5000 {
		require.NotEmpty(t, match(&rt, request("a", "/")))
	}
}

func TestRouterKeepsNothingOfRequests(t *testing.T) {
	var rt httppending.Router
	require.NoError(t, rt.Set(route("x", at("*.example.com", "/api"))))
	requests := []*http.Request{request(strings.Repeat("a.", 1<<18)+"example.com", "/api"+strings.Repeat("/a", 1<<18))}
	for i := range 2001 {
		requests = append(requests, request(fmt.Sprintf("h%d.example.com:80", i), fmt.Sprintf("/api/%d", i)))
	}
	matched := 0
	// Each of the two runs, the warm-up and the measured one, sees new requests.
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for _, r := range requests[matched:][:1001] {
			if _, ok := rt.Match(r); ok {
				matched++
			}
		}
	}))
	assert.Equal(t, len(requests), matched)
}

// FuzzRouter compares the router's lookups with plain string comparisons.
func FuzzRouter(f *testing.F) {
	f.Add("*.b.c", "/x/y", "a.b.c", "/x/y/z")
	f.Add("a", "x", "A", "/xy")
	f.Add("*", "/x//y/", "", "//x//y//z")
	f.Fuzz(func(t *testing.T, pattern, prefix, host, path string) {
		var rt httppending.Router
		if rt.Set(route("x", at(pattern, prefix))) != nil {
			return
		}
		_, got := rt.Match(request(host, path))
		if strings.ContainsAny(pattern+host, ":[") {
			return // ports and brackets are left to TestRouteByHost
		}
		tidy := func(s string) string { return strings.ToLower(strings.TrimSuffix(s, ".")) }
		suffix, wild := strings.CutPrefix(tidy(pattern), "*")
		hostOK := pattern == "" || tidy(host) == suffix || wild && strings.HasSuffix(tidy(host), suffix)
		prefix = strings.Trim(prefix, "/")
		pathOK := prefix == "" || strings.HasPrefix(strings.Trim(path, "/")+"/", prefix+"/")
		assert.Equal(t, hostOK && pathOK, got)
	})
}
