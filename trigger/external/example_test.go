package external_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/external"
)

// One program serves the length of its queue, and another scales on it.
func Example() {
	server, err := external.NewServer(external.ServerConfig{
		Metrics: []external.Metric{{Name: "jobs", Scaler: scaler.Gauge(func() int { return 350 }), Target: 100}},
	})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	grpcServer := grpc.NewServer()
	server.Register(grpcServer)
	go func() { _ = grpcServer.Serve(listener) }()
	defer grpcServer.GracefulStop()
	defer server.Close()

	client, err := external.NewClient(external.ClientConfig{Address: listener.Addr().String()})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	a, err := scaler.New(scaler.Config{
		Max:      10,
		Triggers: []scaler.Trigger{{Name: "queue", Scaler: client, Target: scaler.Reported()}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a.Evaluate(context.Background(), time.Now(), scaler.Status{Replicas: 1}).Replicas)
	// Output: 4
}

// Each ScaledObject names its queue and its target in its trigger's metadata.
func ExampleServerConfig_build() {
	lengths := map[string]int{"mail": 350}
	cfg := external.ServerConfig{
		Build: func(_ context.Context, object external.ScaledObject) (external.Source, error) {
			queue, err := object.Metadata.Required("queue")
			if err != nil {
				return external.Source{}, err
			}
			target, err := object.Metadata.Target("jobsPerReplica", 100)
			if err != nil {
				return external.Source{}, err
			}
			length := scaler.Gauge(func() int { return lengths[queue] })
			return external.Source{Metrics: []external.Metric{{Name: "jobs", Scaler: length, Target: target}}}, nil
		},
	}

	// Build is a plain function, so a test needs no server.
	_, err := cfg.Build(context.Background(), external.ScaledObject{
		Metadata: external.Metadata{"queue": "mail", "jobsPerReplica": "many"},
	})
	fmt.Println(err)
	// Output: metadata "jobsPerReplica": must be a number, such as 5 or 0.25
}
