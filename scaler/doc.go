// Package scaler decides how many replicas a workload gets, and says why.
//
// A [Scaler] measures one source of load. A [Trigger] gives it a name and a
// [Target], which turns its value into a proposed count. A [Config] holds the
// triggers, the bounds and the pace, and an [Autoscaler] acts on it:
//
//	a, err := scaler.New(scaler.Config{
//		Max: 50,
//		Triggers: []scaler.Trigger{
//			{Name: "queue", Scaler: scaler.Gauge(queue.Len), Target: scaler.AverageValue(100)},
//		},
//	})
//	if err != nil {
//		return err
//	}
//	return a.Run(ctx, pool)
//
// What gets scaled is a [Workload]: anything that can report its count and be
// given a new one. A controller that has a loop already calls
// [Autoscaler.Evaluate] instead of Run, applies the [Decision], and comes back
// after the delay that it names.
//
// # How a count is chosen
//
// The largest proposal wins. It is then held back by the stabilisation windows
// and rate policies of [Behavior], and kept between Min and Max. With a Min of
// 0, a workload sleeps once no trigger has been active for the cooldown, and the
// first activity wakes it.
//
// A reading that cannot be had is unknown, never zero. While a trigger is
// unknown the workload may grow but does not shrink, and after a while the
// [Config.Fallback] policy can stand in for it.
//
// Nor does a restart shrink a workload early: a new Autoscaler waits out a whole
// window and cooldown. To carry on exactly where another left off, restore its
// [Snapshot].
//
// The full rules are in docs/rules.md. They are applied by a [Decider], which
// takes the time as an argument, so package scalertest can run a week of them in
// a unit test.
package scaler
