// Package external speaks KEDA's external scaler protocol, in both directions.
//
// A [Server] offers any [scaler.Scaler] to an unmodified KEDA:
//
//	srv, err := external.NewServer(external.ServerConfig{
//		Metrics: []external.Metric{{Name: "jobs", Scaler: scaler.Gauge(q.Depth), Target: 100}},
//	})
//	...
//	defer srv.Close()
//	srv.Register(grpcServer)
//
// A [Client] makes a trigger of any external scaler, such as KEDA's HTTP add-on.
// The server supplies the targets, so the trigger's is [scaler.Reported]:
//
//	c, err := external.NewClient(external.ClientConfig{Address: "scaler.jobs:9090", Push: true})
//	...
//	defer c.Close()
//	trigger := scaler.Trigger{Name: "jobs", Scaler: c, Target: scaler.Reported()}
//
// The package registers no protobuf name of KEDA's, so a program may also link
// KEDA's stubs, or its own copy of externalscaler.proto.
package external
