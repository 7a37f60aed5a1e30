package main

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/metricsapi"
)

// retry is the delay after a failure. Returning the error from Reconcile instead
// would back off to 16 minutes, during which nothing is scaled.
const retry = 5 * time.Second

type reconciler struct {
	client  client.Client
	cluster *kube.Cluster
	pools   map[types.NamespacedName]*state // needs a lock if MaxConcurrentReconciles is raised
}

// state outlives a Reconcile, since an autoscaler remembers its windows and cooldown.
type state struct {
	workload   *kube.Workload
	spec       Spec // the one in force
	queue      *metricsapi.Scaler
	autoscaler *scaler.Autoscaler // nil until a spec has been valid
}

func addReconciler(ctx context.Context, m ctrl.Manager) error {
	addToScheme(m.GetScheme())
	cluster, err := kube.NewCluster(ctx, m)
	if err != nil {
		return err
	}
	r := &reconciler{client: m.GetClient(), cluster: cluster, pools: map[types.NamespacedName]*state{}}
	return ctrl.NewControllerManagedBy(m).For(&WorkerPool{}).WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pool WorkerPool
	s := r.pools[req.NamespacedName]
	if err := r.client.Get(ctx, req.NamespacedName, &pool); apierrors.IsNotFound(err) {
		delete(r.pools, req.NamespacedName) // the count stays as it is
		return ctrl.Result{}, s.close()
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if s == nil {
		s = &state{workload: r.cluster.Workload(kube.Ref{Namespace: req.Namespace, Name: req.Name})}
		r.pools[req.NamespacedName] = s
	}

	before := pool.DeepCopyObject().(*WorkerPool)
	specErr := s.configure(pool.Spec)
	after, scaleErr := s.scale(ctx, &pool.Status)
	pool.Status.Error = ""
	if err := errors.Join(specErr, scaleErr); err != nil {
		pool.Status.Error = err.Error()
	}
	if pool.Status != before.Status {
		if err := r.client.Status().Patch(ctx, &pool, client.MergeFrom(before)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot write the status")
		}
	}
	return ctrl.Result{RequeueAfter: after}, nil
}

// configure puts spec in force. If it is invalid, the last valid one goes on.
func (s *state) configure(spec Spec) error {
	if s.autoscaler != nil && spec == s.spec {
		return nil // an update polls anew, so make none without a change
	}
	queue, err := metricsapi.New(metricsapi.Config{URL: spec.QueueURL, ValueLocation: "depth"})
	if err != nil {
		return err
	}
	config := scaler.Config{
		Max:      spec.MaxReplicas,
		Triggers: []scaler.Trigger{{Name: "queue", Scaler: queue, Target: scaler.AverageValue(float64(spec.JobsPerReplica))}},
		Fallback: fallback.AtLeast(1),
	}
	if s.autoscaler == nil {
		s.autoscaler, err = scaler.New(config)
	} else {
		err = s.autoscaler.Update(config)
	}
	if err != nil {
		return errors.Join(err, queue.Close())
	}
	err = s.close() // whoever builds a scaler closes it
	s.spec, s.queue = spec, queue
	return err
}

// scale decides once, acts on that, and returns when to come back.
func (s *state) scale(ctx context.Context, report *Status) (time.Duration, error) {
	if s.autoscaler == nil {
		return retry, nil
	}
	status, err := s.workload.Status(ctx)
	if err != nil {
		s.autoscaler.MarkUnwatched() // so that the gap is not taken for calm
		return retry, err
	}
	d := s.autoscaler.Evaluate(ctx, time.Now(), status)
	report.Reason = d.Reason
	if d.Changed() {
		if err := s.workload.Scale(ctx, status.Replicas, d.Replicas); err != nil {
			return min(retry, d.After), err
		}
		report.LastChange = d.String()
	}
	return d.After, d.Triggers[0].Err
}

func (s *state) close() error {
	if s == nil || s.queue == nil {
		return nil
	}
	return s.queue.Close()
}
