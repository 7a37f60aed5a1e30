package scaler

import (
	"fmt"
	"strconv"
)

// A Target says how a trigger's value becomes a count. The zero Target is none:
// the trigger is only an input to formulas. Targets are comparable.
type Target struct {
	typ    TargetType
	amount float64
}

// TargetType names the function that made a [Target].
type TargetType string

// The types of target. The zero Target has the empty type.
const (
	TargetAverageValue TargetType = "AverageValue"
	TargetValue        TargetType = "Value"
	TargetUtilization  TargetType = "Utilization"
	TargetReplicas     TargetType = "Replicas"
	TargetWhileActive  TargetType = "WhileActive"
	TargetReported     TargetType = "Reported"
)

// AverageValue gives each replica this much of the value: 950 jobs at 100 each
// need 10 replicas. For CPU and memory it is the mean use of a pod, in cores or
// bytes.
func AverageValue(perReplica float64) Target { return Target{TargetAverageValue, perReplica} }

// Value keeps a figure that falls as replicas are added, such as latency, at
// want: at twice that, it asks for twice the ready replicas.
func Value(want float64) Target { return Target{TargetValue, want} }

// Utilization keeps CPU or memory at a percentage of what the pods request. The
// trigger's value, in formulas too, is then that percentage, cut to a whole one.
func Utilization(percent int) Target { return Target{TargetUtilization, float64(percent)} }

// Replicas takes the value itself as the count, rounded up, with no tolerance.
func Replicas() Target { return Target{typ: TargetReplicas} }

// WhileActive asks for exactly n replicas while the trigger is active, such as
// during a cron window, and for none otherwise.
func WhileActive(n int) Target { return Target{TargetWhileActive, float64(n)} }

// Reported leaves the targets to the scaler: each of [Reading.Metrics] proposes
// a count, and the largest is the trigger's.
func Reported() Target { return Target{typ: TargetReported} }

// Type returns which function made t.
func (t Target) Type() TargetType { return t.typ }

// Amount returns that function's argument, or 0 if it takes none.
func (t Target) Amount() float64 { return t.amount }

// String returns t as it is written in Go, such as "AverageValue(100)".
func (t Target) String() string {
	switch t.typ {
	case "":
		return "none"
	case TargetReplicas, TargetReported:
		return string(t.typ) + "()"
	default:
		return fmt.Sprintf("%s(%s)", t.typ, strconv.FormatFloat(t.amount, 'f', -1, 64))
	}
}
