// Package prometheus scales on a PromQL query, asked of Prometheus or of a
// server with its API, such as Thanos, Mimir or VictoriaMetrics.
//
// Make one [Client] for each server, since it holds the connections, and from
// it a [Query] for each trigger:
//
//	prom, err := prometheus.New(prometheus.Config{Address: "http://prometheus:9090"})
//	if err != nil {
//		return err
//	}
//	defer prom.Close()
//
//	rps := scaler.Trigger{
//		Name:   "rps",
//		Scaler: prom.Query(`sum(rate(http_requests_total[1m]))`),
//		Target: scaler.AverageValue(100),
//	}
//
// A query must give one finite number: a scalar, or a vector of one series.
// Anything else is an error that says what to change, and never 0, so the
// autoscaler holds its count and in time falls back. That includes an answer
// that the server marks as partial, because a sum over half of the shards looks
// just like half of the load.
//
// No data is an error too. Where it really means no load, as for a series that
// vanishes with the last replica, say so with [IgnoreNullValues].
//
// [Query.Range] returns what a query gave in the past, for backtests.
package prometheus
