package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/scaler"
)

// A WorkerPool scales the Deployment of its own name by the depth of a queue.
type WorkerPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is what a WorkerPool asks for.
type Spec struct {
	// QueueURL serves JSON such as {"depth": 12}.
	QueueURL       string `json:"queueURL"`
	JobsPerReplica int    `json:"jobsPerReplica"`
	MaxReplicas    int    `json:"maxReplicas"`
}

// Status holds no latest reading, or it would be written at every poll.
type Status struct {
	Reason     scaler.Reason `json:"reason,omitempty"`
	LastChange string        `json:"lastChange,omitempty"`
	Error      string        `json:"error,omitempty"`
}

// WorkerPoolList is a list of WorkerPools.
type WorkerPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []WorkerPool `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (p *WorkerPool) DeepCopyObject() runtime.Object {
	c := *p
	p.DeepCopyInto(&c.ObjectMeta)
	return &c
}

// DeepCopyObject implements [runtime.Object].
func (l *WorkerPoolList) DeepCopyObject() runtime.Object {
	c := &WorkerPoolList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i := range l.Items {
		l.Items[i].DeepCopyInto(&c.Items[i].ObjectMeta)
	}
	return c
}

func addToScheme(s *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	s.AddKnownTypes(version, &WorkerPool{}, &WorkerPoolList{})
	metav1.AddToGroupVersion(s, version)
}
