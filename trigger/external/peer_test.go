package external_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// The peers in this file stand for KEDA and for other people's scalers. They know
// the protocol from this declaration alone, and share no code with the package.
const peerDescriptor = `
name: "externalscaler.proto" package: "externalscaler" syntax: "proto3"
message_type { name: "ScaledObjectRef"
  field { number: 1 name: "name" type: TYPE_STRING }
  field { number: 2 name: "namespace" type: TYPE_STRING }
  field { number: 3 name: "scalerMetadata" label: LABEL_REPEATED type_name: "ScalerMetadataEntry" }
  nested_type { name: "ScalerMetadataEntry" options { map_entry: true }
    field { number: 1 name: "key" type: TYPE_STRING }
    field { number: 2 name: "value" type: TYPE_STRING } } }
message_type { name: "IsActiveResponse" field { number: 1 name: "result" type: TYPE_BOOL } }
message_type { name: "GetMetricSpecResponse"
  field { number: 1 name: "metricSpecs" label: LABEL_REPEATED type_name: "MetricSpec" } }
message_type { name: "MetricSpec"
  field { number: 1 name: "metricName" type: TYPE_STRING }
  field { number: 2 name: "targetSize" type: TYPE_INT64 }
  field { number: 3 name: "targetSizeFloat" type: TYPE_DOUBLE } }
message_type { name: "GetMetricsRequest"
  field { number: 1 name: "scaledObjectRef" type_name: "ScaledObjectRef" }
  field { number: 2 name: "metricName" type: TYPE_STRING } }
message_type { name: "GetMetricsResponse"
  field { number: 1 name: "metricValues" label: LABEL_REPEATED type_name: "MetricValue" } }
message_type { name: "MetricValue"
  field { number: 1 name: "metricName" type: TYPE_STRING }
  field { number: 2 name: "metricValue" type: TYPE_INT64 }
  field { number: 3 name: "metricValueFloat" type: TYPE_DOUBLE } }
service { name: "ExternalScaler"
  method { name: "IsActive" input_type: "ScaledObjectRef" output_type: "IsActiveResponse" }
  method { name: "StreamIsActive" input_type: "ScaledObjectRef" output_type: "IsActiveResponse" server_streaming: true }
  method { name: "GetMetricSpec" input_type: "ScaledObjectRef" output_type: "GetMetricSpecResponse" }
  method { name: "GetMetrics" input_type: "GetMetricsRequest" output_type: "GetMetricsResponse" }
  method { name: "StreamMetricSpec" input_type: "ScaledObjectRef" output_type: "GetMetricSpecResponse" server_streaming: true } }`

// peerFile is registered at start-up just as generated code would do it, so a
// clash with the package's own names would stop every test.
var peerFile = func() protoreflect.FileDescriptor {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	var declared descriptorpb.FileDescriptorProto
	must(prototext.Unmarshal([]byte(peerDescriptor), &declared))
	file, err := protodesc.NewFile(&declared, nil)
	must(err)
	must(protoregistry.GlobalFiles.RegisterFile(file))
	for i := range file.Messages().Len() {
		must(protoregistry.GlobalTypes.RegisterMessage(dynamicpb.NewMessageType(file.Messages().Get(i))))
	}
	return file
}()

func peerMethod(name string) protoreflect.MethodDescriptor {
	return peerFile.Services().Get(0).Methods().ByName(protoreflect.Name(name))
}

// keda calls a server with JSON.
type keda struct {
	t    *testing.T
	conn grpc.ClientConnInterface
}

// open starts a call of any kind, and returns what receives its next message.
func (k keda) open(ctx context.Context, method, request string) (next func() (string, error)) {
	k.t.Helper()
	in := dynamicpb.NewMessage(peerMethod(method).Input())
	require.NoError(k.t, protojson.Unmarshal([]byte(request), in))
	desc := &grpc.StreamDesc{ServerStreams: peerMethod(method).IsStreamingServer()}
	stream, err := k.conn.NewStream(ctx, desc, "/externalscaler.ExternalScaler/"+method)
	require.NoError(k.t, err)
	require.NoError(k.t, stream.SendMsg(in))
	require.NoError(k.t, stream.CloseSend())
	return func() (string, error) {
		out := dynamicpb.NewMessage(peerMethod(method).Output())
		err := stream.RecvMsg(out)
		return protojson.Format(out), err
	}
}

func (k keda) call(method, request string) (string, error) {
	k.t.Helper()
	return k.open(k.t.Context(), method, request)()
}

func (k keda) want(method, request, response string) {
	k.t.Helper()
	wantNext(k.t, k.open(k.t.Context(), method, request), response)
}

func (k keda) wantError(method, request string, code codes.Code, text string) {
	k.t.Helper()
	_, err := k.call(method, request)
	require.ErrorContains(k.t, err, text)
	require.Equal(k.t, code, status.Code(err), err)
	require.NotContains(k.t, err.Error(), marker)
}

func wantNext(t *testing.T, next func() (string, error), want string) {
	t.Helper()
	got, err := next()
	require.NoError(t, err)
	require.JSONEq(t, want, got)
}

// A handler serves one call of a foreign scaler, in JSON.
type handler func(ctx context.Context, request string, send func(response string) error) error

func answer(response string) handler {
	return func(_ context.Context, _ string, send func(string) error) error { return send(response) }
}

func refuse(code codes.Code, text string) handler {
	return func(context.Context, string, func(string) error) error { return status.Error(code, text) }
}

func hang(ctx context.Context, _ string, _ func(string) error) error {
	<-ctx.Done()
	return ctx.Err()
}

// relay streams whatever is put into responses, and ends cleanly at "".
func relay(responses <-chan string) handler {
	return func(ctx context.Context, _ string, send func(string) error) error {
		for {
			select {
			case response := <-responses:
				if response == "" {
					return nil
				}
				if err := send(response); err != nil {
					return err
				}
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// foreign is someone else's external scaler. It starts with one metric at 20 of 5.
type foreign struct {
	mu       sync.Mutex
	handlers map[string]handler
	requests map[string][]string
}

func newForeign() *foreign {
	return &foreign{requests: map[string][]string{}, handlers: map[string]handler{
		"GetMetricSpec":    answer(`{"metricSpecs": [{"metricName": "jobs", "targetSize": 5}]}`),
		"GetMetrics":       answer(`{"metricValues": [{"metricName": "jobs", "metricValue": 20}]}`),
		"IsActive":         answer(`{"result": true}`),
		"StreamIsActive":   hang,
		"StreamMetricSpec": refuse(codes.Unimplemented, "unknown method"),
	}}
}

func (f *foreign) on(method string, h handler) *foreign {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handlers[method] = h
	return f
}

func (f *foreign) received(method string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[method]
}

func (f *foreign) Register(r grpc.ServiceRegistrar) {
	service := grpc.ServiceDesc{ServiceName: "externalscaler.ExternalScaler"}
	for method := range f.handlers {
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName:    method,
			ServerStreams: true,
			Handler:       func(_ any, stream grpc.ServerStream) error { return f.handle(method, stream) },
		})
	}
	r.RegisterService(&service, nil)
}

func (f *foreign) handle(method string, stream grpc.ServerStream) error {
	in := dynamicpb.NewMessage(peerMethod(method).Input())
	if err := stream.RecvMsg(in); err != nil {
		return err
	}
	request := protojson.Format(in)
	f.mu.Lock()
	f.requests[method] = append(f.requests[method], request)
	h := f.handlers[method]
	f.mu.Unlock()
	return h(stream.Context(), request, func(response string) error {
		out := dynamicpb.NewMessage(peerMethod(method).Output())
		if err := protojson.Unmarshal([]byte(response), out); err != nil {
			return err
		}
		return stream.SendMsg(out)
	})
}
