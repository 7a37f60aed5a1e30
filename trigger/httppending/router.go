package httppending

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A Router is a handler that picks a [Route] for each request. The zero Router
// has no routes. It is safe for concurrent use, and routes can change while it
// serves: a request stays with the handler that it was given to.
//
// Of the rules that match a request, the winner has, in this order:
//
//  1. the most specific host: the name itself, then wildcards from the longest
//     to the shortest, then any host;
//  2. the longest path prefix;
//  3. the most headers, then the most headers with a value;
//  4. the route that was added first.
//
// A Router remembers nothing of the requests that it sees.
type Router struct {
	// NotFound answers a request that matches no route. The default is a 404.
	// Set it before serving.
	NotFound http.Handler

	mu     sync.RWMutex
	routes map[string][]placement
	added  uint64
	table  map[string][]candidate // by the key of a place; best first
	// Looking up only the lengths that some rule has saves most lookups, and
	// keeps the work linear for a host or path of very many segments.
	hostLengths, prefixLengths tally
}

// A tally counts how many strings there are of each length.
type tally []int

func (t *tally) add(s string, n int) {
	if missing := len(s) + 1 - len(*t); missing > 0 {
		*t = append(*t, make([]int, missing)...)
	}
	(*t)[len(s)] += n
}

func (t tally) mayHave(s string) bool { return len(s) < len(t) && t[len(s)] > 0 }

// Set adds routes, each in place of any that has its name. Requests see all of
// the change or none of it. If a route is invalid, nothing changes.
func (rt *Router) Set(routes ...Route) error {
	compiled := make([][]placement, len(routes))
	named := make(map[string]bool, len(routes))
	for i, route := range routes {
		var err error
		if compiled[i], err = route.compile(); err != nil {
			return fmt.Errorf("httppending: route %q: %w", route.Name, err)
		}
		if named[route.Name] {
			return fmt.Errorf("httppending: route %q is given twice", route.Name)
		}
		named[route.Name] = true
	}

	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.routes == nil {
		rt.routes, rt.table = map[string][]placement{}, map[string][]candidate{}
	}
	for i, route := range routes {
		rt.added++
		seniority := rt.added
		if old, ok := rt.routes[route.Name]; ok {
			seniority = old[0].seniority
			rt.remove(route.Name)
		}
		for j := range compiled[i] {
			compiled[i][j].seniority = seniority
			rt.insert(compiled[i][j])
		}
		rt.routes[route.Name] = compiled[i]
	}
	return nil
}

// Remove takes away the routes with these names, if there are any. Their
// requests in flight run to the end, and are counted until then.
func (rt *Router) Remove(names ...string) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, name := range names {
		rt.remove(name)
	}
}

func (rt *Router) insert(p placement) {
	key := string(p.appendKey(nil))
	rivals := rt.table[key]
	i, _ := slices.BinarySearchFunc(rivals, p.candidate, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(len(b.conditions), len(a.conditions)),
			cmp.Compare(b.exactValues(), a.exactValues()),
			cmp.Compare(a.seniority, b.seniority),
		)
	})
	rt.table[key] = slices.Insert(rivals, i, p.candidate)
	rt.hostLengths.add(p.host, 1)
	rt.prefixLengths.add(p.prefix, 1)
}

func (rt *Router) remove(name string) {
	for _, p := range rt.routes[name] {
		key := string(p.appendKey(nil))
		rivals := slices.DeleteFunc(rt.table[key], func(c candidate) bool { return c.name == name })
		if len(rivals) == 0 {
			delete(rt.table, key)
		} else {
			rt.table[key] = rivals
		}
		rt.hostLengths.add(p.host, -1)
		rt.prefixLengths.add(p.prefix, -1)
	}
	delete(rt.routes, name)
}

// Match returns the name of the route that would serve r, if there is one.
func (rt *Router) Match(r *http.Request) (name string, ok bool) {
	name, handler := rt.find(r)
	return name, handler != nil
}

// ServeHTTP passes r, unchanged, to the handler of its route.
func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, handler := rt.find(r)
	switch {
	case handler != nil:
		handler.ServeHTTP(w, r)
	case rt.NotFound != nil:
		rt.NotFound.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (rt *Router) find(r *http.Request) (name string, handler http.Handler) {
	host, path := bareHost(r.Host), strings.Trim(r.URL.Path, "/")
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	for ; ; host = widerHost(host) {
		if c := rt.findAtHost(host, path, r.Header); c != nil {
			return c.name, c.handler
		}
		if host == "" {
			return "", nil
		}
	}
}

func (rt *Router) findAtHost(host, path string, header http.Header) *candidate {
	if !rt.hostLengths.mayHave(host) {
		return nil
	}
	var buffer [128]byte
	// Nothing beyond the longest prefix and the slash after it can matter.
	prefix := path[:min(len(path), len(rt.prefixLengths))]
	for ; ; prefix = prefix[:max(strings.LastIndexByte(prefix, '/'), 0)] {
		if rt.prefixLengths.mayHave(prefix) {
			rivals := rt.table[string(place{host, prefix}.appendKey(buffer[:0]))]
			for i := range rivals {
				if rivals[i].accepts(header) {
					return &rivals[i]
				}
			}
		}
		if prefix == "" {
			return nil
		}
	}
}

// widerHost steps from "a.b.c" to ".b.c", ".c" and "".
func widerHost(host string) string {
	if dot := strings.IndexByte(host[1:], '.'); dot >= 0 {
		return host[1+dot:]
	}
	return ""
}
