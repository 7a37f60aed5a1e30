// Package trigger wraps any [scaler.Scaler]: it adds scalers up, shares one
// among many autoscalers, and limits how often a backend is asked. The sources
// of load themselves are in the packages below this one.
//
// [Share] makes one call serve everyone who asks within a given age, and
// [RateLimit] keeps any number of scalers inside one budget of calls. To use
// both, put Share outside, so that a shared answer spends nothing:
//
//	budget := rate.NewLimiter(50, 10) // for the whole backend
//	backlog := trigger.Share(trigger.RateLimit(query, budget), 15*time.Second)
//
// Both pass on the pushes and the kind of what they wrap.
//
// A [Sum] is for load that is counted in several places, as by a row of proxies.
// Unlike a formula, it takes new parts while it runs, and bridges a short outage
// of one with its last reading.
//
// No wrapper needs closing, and none closes the scaler inside it.
package trigger
