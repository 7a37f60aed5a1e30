// Package resource scales a workload on its own use of CPU and memory.
//
// [CPU] and [Memory] make a scaler of a [Source], which lists the replicas and
// what each one uses. [Local] is the Source for processes and cgroups on this
// machine; the kube module has one for a cluster.
//
//	local := &resource.Local{Replicas: pool.List}
//	triggers := []scaler.Trigger{
//		{Name: "cpu", Scaler: resource.CPU(local), Target: scaler.Utilization(70)},
//		{Name: "memory", Scaler: resource.Memory(local), Target: scaler.AverageValue(512 << 20)},
//	}
//
// Not every replica tells the truth about load. One that is shutting down is
// left out. One that is starting burns CPU for reasons of its own, and one
// without a sample could be idle or swamped, so both only ever damp a change.
// The scalers sort the replicas as the Kubernetes HPA does, and report the
// groups in [scaler.Pods]. Package scaler turns those into a count.
//
// A replica is called a pod here, whatever runs it. CPU is in cores, and memory
// in bytes.
package resource
