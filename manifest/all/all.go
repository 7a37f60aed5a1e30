// Package all registers every built-in trigger type for package manifest.
//
//	loader := manifest.Loader{Types: all.Types(all.Options{})}
//
// Importing it links the Prometheus client and gRPC. A program that needs fewer
// types builds its own [manifest.Registry] from the packages beside this one.
package all

import (
	"log/slog"
	"maps"

	"github.com/trimtab-go/trimtab/manifest"
	"github.com/trimtab-go/trimtab/manifest/cron"
	"github.com/trimtab-go/trimtab/manifest/external"
	"github.com/trimtab-go/trimtab/manifest/metricsapi"
	"github.com/trimtab-go/trimtab/manifest/prometheus"
	"github.com/trimtab-go/trimtab/manifest/resource"
)

// Options holds what only the caller can supply. The zero Options is enough to
// validate manifests.
type Options struct {
	// Pods gives cpu and memory triggers their samples.
	Pods resource.Pods
	// Logger hears when the stream of an external-push trigger breaks.
	Logger *slog.Logger
}

// Types returns a new registry, which the caller may add to. The triggers that
// are loaded through one registry share their connections, so keep it for as
// long as you load.
func Types(opts Options) manifest.Registry {
	types := manifest.Registry{
		"cpu":         resource.CPU(opts.Pods),
		"cron":        cron.Type(),
		"memory":      resource.Memory(opts.Pods),
		"metrics-api": metricsapi.Type(),
		"prometheus":  prometheus.Type(),
	}
	maps.Copy(types, external.Types(external.Options{Logger: opts.Logger}))
	return types
}
