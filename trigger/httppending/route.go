package httppending

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// A Route sends the requests that match any of its rules to a handler.
type Route struct {
	// Name is required, and identifies the route in a [Router].
	Name string
	// Rules needs at least one rule. The zero Rule matches every request.
	Rules []Rule
	// Handler is typically counter.Wrap(gate).
	Handler http.Handler
}

// A Rule matches a request that has one of its hosts, one of its path prefixes
// and all of its headers. A field that is left empty matches every request.
type Rule struct {
	// Hosts holds names, IP addresses, wildcards, and "*" for any host.
	// "*.example.com" matches every name below example.com, but not example.com.
	// Letter case, a port and a final dot are ignored, here and in requests.
	Hosts []string
	// PathPrefixes match whole segments: "/api" matches /api and /api/v1, but
	// not /apis. Slashes at either end are ignored. A request's path is compared
	// decoded, and is neither cleaned nor rewritten.
	PathPrefixes []string
	Headers      []Header
}

// A Header is a condition on a request's headers.
type Header struct {
	// Name is matched in any letter case.
	Name string
	// Value must equal one of the header's values. If it is nil, the header need
	// only be present.
	Value *string
}

// A place is where rules compete: one host pattern and one path prefix.
type place struct {
	host   string // a name; ".example.com" for a wildcard; empty for any
	prefix string // without slashes at either end
}

// appendKey makes one string of a place. In a large table a lookup is mostly cache
// misses, and one string costs fewer than two.
func (p place) appendKey(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(p.host)))
	return append(append(b, p.host...), p.prefix...)
}

// A candidate is one rule of a route at one place.
type candidate struct {
	handler    http.Handler
	conditions []condition
	name       string
	seniority  uint64 // lower for a route that was added earlier
}

type condition struct {
	header, value string
	anyValue      bool
}

func (c *candidate) accepts(header http.Header) bool {
	for _, want := range c.conditions {
		values := header[want.header]
		if len(values) == 0 || !want.anyValue && !slices.Contains(values, want.value) {
			return false
		}
	}
	return true
}

func (c *candidate) exactValues() (n int) {
	for _, want := range c.conditions {
		if !want.anyValue {
			n++
		}
	}
	return n
}

type placement struct {
	place
	candidate
}

// compile checks a route, and returns what it adds to a router. The result
// shares no slice with the route.
func (r Route) compile() ([]placement, error) {
	switch {
	case r.Name == "":
		return nil, errors.New("it needs a Name")
	case r.Handler == nil:
		return nil, errors.New("it needs a Handler")
	case len(r.Rules) == 0:
		return nil, errors.New("it needs a rule; an empty Rule matches every request")
	}
	var placements []placement
	for i, rule := range r.Rules {
		places, placeErr := rule.places()
		conditions, headerErr := rule.conditions()
		if err := errors.Join(placeErr, headerErr); err != nil {
			return nil, fmt.Errorf("in Rules[%d]: %w", i, err)
		}
		for _, p := range places {
			placements = append(placements, placement{p, candidate{handler: r.Handler, conditions: conditions, name: r.Name}})
		}
	}
	return placements, nil
}

func (r Rule) places() ([]place, error) {
	hosts, prefixes := r.Hosts, r.PathPrefixes
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	if len(prefixes) == 0 {
		prefixes = []string{"/"}
	}
	var places []place
	for i, pattern := range hosts {
		host, ok := parseHostPattern(pattern)
		if !ok {
			// Not quoted: a URL given by mistake may hold a password or a token.
			return nil, fmt.Errorf(`the pattern in Hosts[%d] is not an ASCII name, an IP address, "*.name" or "*"`, i)
		}
		for _, prefix := range prefixes {
			places = append(places, place{host, strings.Trim(prefix, "/")})
		}
	}
	return places, nil
}

func (r Rule) conditions() ([]condition, error) {
	var conditions []condition
	for i, h := range r.Headers {
		c := condition{header: http.CanonicalHeaderKey(h.Name), anyValue: h.Value == nil}
		if !consistsOf(strings.ToLower(h.Name), alphanumeric+"!#$%&'*+-.^_`|~") {
			// Not quoted: a whole "Authorization: ..." line is the likely mistake.
			return nil, fmt.Errorf("the Name of Headers[%d] is not a valid header name", i)
		}
		if c.header == "Host" {
			return nil, errors.New("match the Host header with Hosts, not Headers")
		}
		if h.Value != nil {
			c.value = *h.Value
		}
		conditions = append(conditions, c)
	}
	return conditions, nil
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"

func consistsOf(s, allowed string) bool { return s != "" && strings.Trim(s, allowed) == "" }

// parseHostPattern returns a pattern in the form of [place.host].
func parseHostPattern(pattern string) (host string, ok bool) {
	host = bareHost(pattern)
	if pattern == "" || host == "*" {
		return "", true
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return host, true
	}
	for label := range strings.SplitSeq(strings.TrimPrefix(host, "*."), ".") {
		if !consistsOf(label, alphanumeric+"-_") {
			return "", false
		}
	}
	return strings.TrimPrefix(host, "*"), true
}

// bareHost returns a host in lower case, without port, brackets or final dot.
// Unlike [net.SplitHostPort] it allocates no error when there is no port.
func bareHost(host string) string {
	if rest := strings.TrimRight(host, "0123456789"); strings.HasSuffix(rest, ":") {
		// In an IPv6 address without brackets, the last colon starts no port.
		if name := rest[:len(rest)-1]; strings.HasSuffix(name, "]") || !strings.Contains(name, ":") {
			host = name
		}
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
