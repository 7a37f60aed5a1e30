package external_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/trigger/external"
)

// Each message as the protobuf encoding rules spell it: a tag of (field << 3 | type),
// then a length, a varint, or a little-endian double.
const (
	refBytes     = "\x0a\x03web" + "\x12\x04shop" + "\x1a\x06" + "\x0a\x01k" + "\x12\x01v"
	requestBytes = "\x0a\x13" + refBytes + "\x12\x04jobs"
	activeBytes  = "\x08\x01"
	specsBytes   = "\x0a\x11" + "\x0a\x04jobs" + "\x10\x03" + "\x19\x00\x00\x00\x00\x00\x00\x04\x40" // 3 and 2.5
	valuesBytes  = "\x0a\x11" + "\x0a\x04jobs" + "\x10\x08" + "\x19\x00\x00\x00\x00\x00\x00\x1d\x40" // 8 and 7.25
)

var exchanges = map[string]struct{ request, response string }{
	"/externalscaler.ExternalScaler/IsActive":         {refBytes, activeBytes},
	"/externalscaler.ExternalScaler/StreamIsActive":   {refBytes, activeBytes},
	"/externalscaler.ExternalScaler/GetMetricSpec":    {refBytes, specsBytes},
	"/externalscaler.ExternalScaler/StreamMetricSpec": {refBytes, specsBytes},
	"/externalscaler.ExternalScaler/GetMetrics":       {requestBytes, valuesBytes},
}

var wireObject = external.ScaledObject{Name: "web", Namespace: "shop", Metadata: external.Metadata{"k": "v"}}

// rawCodec passes a *string through as it is.
type rawCodec struct{}

func (rawCodec) Name() string                       { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error)      { return []byte(*v.(*string)), nil }
func (rawCodec) Unmarshal(data []byte, v any) error { *v.(*string) = string(data); return nil }

type registerFunc func(grpc.ServiceRegistrar)

func (f registerFunc) Register(r grpc.ServiceRegistrar) { f(r) }

func TestServerSpeaksFixedBytes(t *testing.T) {
	conn := dial(t, serve(t, newServer(t, external.ServerConfig{Build: func(_ context.Context, object external.ScaledObject) (external.Source, error) {
		assert.Equal(t, wireObject, object)
		return external.Source{Metrics: []external.Metric{{Name: "jobs", Scaler: newBackend(7.25), Target: 2.5}}}, nil
	}})).address)

	for path, exchange := range exchanges {
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, path, grpc.ForceCodec(rawCodec{}))
		require.NoError(t, err)
		require.NoError(t, stream.SendMsg(&exchange.request))
		var response string
		require.NoError(t, stream.RecvMsg(&response), path)
		assert.Equal(t, []byte(exchange.response), []byte(response), path)
	}
}

func TestClientSpeaksFixedBytes(t *testing.T) {
	var seen sync.Map
	h := serve(t, registerFunc(func(grpc.ServiceRegistrar) {}), grpc.ForceServerCodec(rawCodec{}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			path, _ := grpc.MethodFromServerStream(stream)
			var request string
			if err := stream.RecvMsg(&request); err != nil {
				return err
			}
			seen.Store(path, request)
			return stream.SendMsg(new(exchanges[path].response))
		}))
	c := newClient(t, external.ClientConfig{Address: h.address, Object: wireObject, Push: true})

	assert.Equal(t, scaler.Reading{
		Value:    7.25,
		Activity: scaler.Active,
		Metrics:  []scaler.Metric{{Name: "jobs", Value: 7.25, Target: scaler.AverageValue(2.5)}},
	}, mustMeasure(t, c))
	wakes := countWakes(t, c)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Positive(t, wakes.Load())
		for path, exchange := range exchanges {
			request, _ := seen.Load(path)
			assert.Equal(t, exchange.request, request, path)
		}
	}, patience, tick)
}

func TestLeavesKEDAsNamesToOthers(t *testing.T) {
	var holders []protoreflect.FileDescriptor
	protoregistry.GlobalFiles.RangeFilesByPackage("externalscaler", func(file protoreflect.FileDescriptor) bool {
		holders = append(holders, file)
		return true
	})
	require.Len(t, holders, 1)
	assert.Same(t, peerFile, holders[0])
}

func TestReflectionDescribesEveryService(t *testing.T) {
	conn := dial(t, serve(t, registerFunc(func(r grpc.ServiceRegistrar) {
		newServer(t, external.ServerConfig{Metrics: jobs(newBackend(1))}).Register(r)
		grpc_health_v1.RegisterHealthServer(r, health.NewServer())
		external.RegisterReflection(r.(*grpc.Server))
	})).address)

	for _, version := range []string{"v1", "v1alpha"} { // the two have the same messages
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
			"/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo")
		require.NoError(t, err)
		fetch := func(request *reflectionpb.ServerReflectionRequest) *descriptorpb.FileDescriptorProto {
			var response reflectionpb.ServerReflectionResponse
			require.NoError(t, stream.SendMsg(request))
			require.NoError(t, stream.RecvMsg(&response))
			require.Nil(t, response.GetErrorResponse())
			var file descriptorpb.FileDescriptorProto
			require.NoError(t, proto.Unmarshal(response.GetFileDescriptorResponse().GetFileDescriptorProto()[0], &file))
			return &file
		}
		describe := func(symbol string) *descriptorpb.FileDescriptorProto {
			file := fetch(&reflectionpb.ServerReflectionRequest{
				MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol}})
			byName := fetch(&reflectionpb.ServerReflectionRequest{
				MessageRequest: &reflectionpb.ServerReflectionRequest_FileByFilename{FileByFilename: file.GetName()}})
			assert.True(t, proto.Equal(file, byName))
			return file
		}

		assert.Equal(t, "grpc.health.v1", describe("grpc.health.v1.Health").GetPackage())
		got, want := describe("externalscaler.ExternalScaler"), protodesc.ToFileDescriptorProto(peerFile)
		assert.Equal(t, outline(want), outline(got))
	}
}

// outline is what a generic client needs of a file.
func outline(file *descriptorpb.FileDescriptorProto) (lines []string) {
	for _, message := range file.MessageType {
		for _, f := range message.Field {
			repeated := f.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED
			lines = append(lines, fmt.Sprintln(message.GetName(), f.GetName(), f.GetNumber(), f.GetType(), f.GetTypeName(), repeated))
		}
	}
	for _, m := range file.Service[0].Method {
		lines = append(lines, fmt.Sprintln(m.GetName(), m.GetInputType(), m.GetOutputType(), m.GetServerStreaming()))
	}
	return lines
}
