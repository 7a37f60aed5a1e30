package manifest

import (
	"encoding/json"
	"time"
)

// A Route is what an HTTPScaledObject or InterceptorRoute says about requests.
// It is data for the caller's proxy; package trigger/httppending has the parts
// for one.
type Route struct {
	// Rules say which requests belong to the route: those that match any one.
	Rules []RouteRule `json:"rules"`
	// Backend is where they go.
	Backend Backend `json:"backend"`
	// Metrics are what to measure. An HTTPScaledObject has exactly one.
	Metrics []HTTPMetric `json:"metrics"`
	// ReadinessTimeout limits the wait for a ready replica, RequestTimeout the
	// whole request, and ResponseHeaderTimeout the wait for the backend's answer.
	// Nil leaves each to the proxy, and 0 is no limit.
	ReadinessTimeout      *time.Duration `json:"-"`
	RequestTimeout        *time.Duration `json:"-"`
	ResponseHeaderTimeout *time.Duration `json:"-"`
	// Failover, if set, gets a request that outwaits ReadinessTimeout.
	Failover *Backend `json:"failover,omitempty"`
	// Placeholder, if set, is the answer while no replica is ready.
	Placeholder *StaticResponse `json:"placeholder,omitempty"`
	// StaticRoutes are answered without the workload, and are not counted.
	StaticRoutes []StaticRoute `json:"staticRoutes,omitempty"`
}

// MarshalJSON writes the timeouts as a manifest does, as in "30s".
func (r Route) MarshalJSON() ([]byte, error) {
	type plain Route
	return json.Marshal(struct {
		plain
		Readiness      *duration `json:"readinessTimeout,omitempty"`
		Request        *duration `json:"requestTimeout,omitempty"`
		ResponseHeader *duration `json:"responseHeaderTimeout,omitempty"`
	}{plain(r), (*duration)(r.ReadinessTimeout), (*duration)(r.RequestTimeout), (*duration)(r.ResponseHeaderTimeout)})
}

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// A RouteRule matches a request that has one of the hosts, one of the path
// prefixes and all of the headers. An empty list matches everything.
type RouteRule struct {
	Hosts        []string      `json:"hosts,omitempty"`
	PathPrefixes []string      `json:"pathPrefixes,omitempty"`
	Headers      []HeaderMatch `json:"headers,omitempty"`
}

// A HeaderMatch asks for a header. Its value may be a credential, so it is left
// out of JSON.
type HeaderMatch struct {
	Name string `json:"name"`
	// Value is nil if the header need only be present.
	Value *string `json:"-"`
}

// A Backend is a Service and exactly one of Port and PortName.
type Backend struct {
	Service  string `json:"service"`
	Port     int    `json:"port,omitempty"`
	PortName string `json:"portName,omitempty"`
}

// An HTTPMetric is one measure of a route's load.
type HTTPMetric struct {
	Type HTTPMetricType `json:"type"`
	// Target is how much of it one replica should get.
	Target int `json:"targetValue"`
	// Window and Granularity are set for [HTTPRequestRate].
	Window      time.Duration `json:"-"`
	Granularity time.Duration `json:"-"`
}

// MarshalJSON writes the durations as a manifest does, as in "1m0s".
func (m HTTPMetric) MarshalJSON() ([]byte, error) {
	type plain HTTPMetric
	return json.Marshal(struct {
		plain
		Span duration `json:"window,omitempty"`
		Step duration `json:"granularity,omitempty"`
	}{plain(m), duration(m.Window), duration(m.Granularity)})
}

// HTTPMetricType says what an [HTTPMetric] measures.
type HTTPMetricType string

// The types of HTTPMetric.
const (
	HTTPConcurrency HTTPMetricType = "concurrency" // requests in flight
	HTTPRequestRate HTTPMetricType = "requestRate" // requests per second
)

// A StaticResponse is a fixed answer.
type StaticResponse struct {
	StatusCode int `json:"statusCode"`
	// Headers may carry a credential, so they are left out of JSON.
	Headers map[string]string `json:"-"`
	Body    string            `json:"body,omitempty"`
	// BodyConfigMap, if set, names the ConfigMap that holds the body instead, at
	// BodyKey or else at the request's path. The loader does not fetch it.
	BodyConfigMap string `json:"bodyConfigMap,omitempty"`
	BodyKey       string `json:"bodyKey,omitempty"`
}

// A StaticRoute answers the requests that match one of its rules.
type StaticRoute struct {
	Rules    []RouteRule    `json:"rules"`
	Response StaticResponse `json:"response"`
	// Always is false if it answers only while no replica is ready.
	Always bool `json:"always"`
}
