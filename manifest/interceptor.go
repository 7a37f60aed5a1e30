package manifest

import (
	"cmp"
	"net/http"
	"time"
	"unicode/utf8"
)

const maxStaticBody = 32768

func interceptorRoute(doc *document) *Object {
	spec, _ := doc.open()
	target := spec.get("target").mapping()
	route := &Route{Backend: readBackend(target, "service"), Rules: readRules(spec.get("rules"))}
	target.done()
	if len(route.Rules) == 0 {
		spec.peek("rules").warnf("there are no rules, so no request matches: add one; an empty one, {}, matches all")
	}
	metrics := spec.get("scalingMetric").mapping()
	if route.Metrics = readHTTPMetrics(metrics, true); len(route.Metrics) == 0 {
		metrics.errorf("needs concurrency or requestRate: add one, with a targetValue")
	}

	timeouts := spec.get("timeouts").mapping()
	timeout := func(key string) *time.Duration {
		if d, ok := parseField(timeouts.get(key), parseDuration); ok {
			return &d
		}
		return nil
	}
	route.ReadinessTimeout, route.RequestTimeout, route.ResponseHeaderTimeout = timeout("readiness"), timeout("request"), timeout("responseHeader")
	timeouts.done()

	readColdStart(spec.get("coldStart").mapping(), route)
	for _, item := range spec.get("staticRoutes").list() {
		m := item.mapping()
		route.StaticRoutes = append(route.StaticRoutes, StaticRoute{
			Rules:    readRules(m.get("rules")),
			Response: readResponse(m.get("response").mapping(), http.StatusOK),
			Always:   m.get("responseMode").oneOf("", "WhenUnavailable", "Always") == "Always",
		})
		m.done()
	}
	spec.done()
	o := doc.newObject()
	o.Route = route
	return o
}

func readColdStart(m *mapping, route *Route) {
	failover, placeholder := m.get("fallback").mapping(), m.get("placeholder").mapping()
	if failover.present() {
		service := failover.get("service").mapping()
		route.Failover = new(readBackend(service, "name"))
		service.done()
	}
	if placeholder.present() {
		route.Placeholder = new(readResponse(placeholder.get("response").mapping(), http.StatusServiceUnavailable))
	}
	if m.present() && !failover.present() && !placeholder.present() {
		m.errorf("needs fallback or placeholder: add one, or remove it")
	}
	failover.done()
	placeholder.done()
	m.done()
}

func readResponse(m *mapping, defaultStatus int) StaticResponse {
	status, _ := m.get("statusCode").integer(100, 599)
	r := StaticResponse{StatusCode: cmp.Or(status, defaultStatus), Body: m.get("body").raw()}
	if utf8.RuneCountInString(r.Body) > maxStaticBody {
		m.get("body").errorf("is longer than %d characters: use bodyFromConfigMap", maxStaticBody)
	}
	if headers := m.get("headers").mapping(); len(headers.keys) > 0 {
		r.Headers = map[string]string{}
		for _, name := range headers.keys {
			r.Headers[name] = headers.peek(name).raw()
		}
	}
	if from := m.get("bodyFromConfigMap").mapping(); from.present() {
		r.BodyConfigMap, r.BodyKey = from.get("name").required().name(""), from.get("key").name("")
		if r.Body != "" {
			from.errorf("cannot stand beside body: keep one")
		}
		from.done()
	}
	m.done()
	return r
}

func readRules(list field) (rules []RouteRule) {
	for _, item := range list.list() {
		m := item.mapping()
		rule := RouteRule{Hosts: readHosts(m.get("hosts")), Headers: readHeaders(m.get("headers"))}
		for _, item := range m.get("paths").list() {
			path := item.mapping()
			rule.PathPrefixes = append(rule.PathPrefixes, path.get("value").required().name(""))
			path.done()
		}
		m.done()
		rules = append(rules, rule)
	}
	return rules
}
