// Package metricsapi scales on a number that any HTTP endpoint reports, in
// JSON, YAML or the Prometheus text format.
//
// Given {"queues": [{"name": "mail", "depth": 12}]}, this reads 12:
//
//	depth, err := metricsapi.New(metricsapi.Config{
//		URL:           "http://broker:8080/stats",
//		ValueLocation: `queues.#(name=="mail").depth`,
//	})
//	if err != nil {
//		return err
//	}
//	defer depth.Close()
//
// The location must lead to one finite number. In JSON and YAML that may be a
// string in the notation of Kubernetes, such as "250m" or "2Gi". Anything else,
// and any status but 200, is an error and never 0, so the autoscaler holds its
// count and in time falls back. Errors quote nothing from the response.
package metricsapi
