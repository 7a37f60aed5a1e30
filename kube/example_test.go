package kube_test

import (
	"context"
	"fmt"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trimtab-go/trimtab/kube"
	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/resource"
)

// Scale one Deployment on its CPU, for as long as the manager runs.
func Example() {
	ctx := ctrl.SetupSignalHandler()
	m, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := kube.NewCluster(ctx, m)
	if err != nil {
		log.Fatal(err)
	}

	web := cluster.Workload(kube.Ref{Namespace: "shop", Name: "web"})
	autoscaler, err := scaler.New(scaler.Config{
		Min: 2, Max: 20,
		Triggers: []scaler.Trigger{{Name: "cpu", Scaler: resource.CPU(web.Pods()), Target: scaler.Utilization(70)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := m.Add(manager.RunnableFunc(func(ctx context.Context) error { return autoscaler.Run(ctx, web) })); err != nil {
		log.Fatal(err)
	}
	if err := m.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

func ExampleRef() {
	fmt.Println(kube.Ref{Namespace: "shop", Name: "web"})
	fmt.Println(kube.Ref{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Namespace: "shop", Name: "api"})
	// Output:
	// Deployment shop/web
	// Rollout shop/api
}
