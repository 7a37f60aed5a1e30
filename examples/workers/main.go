// Command workers runs as many copies of a command as a directory of jobs needs.
// It has a scaler and a workload of its own. Its tests show how to check such a
// scaler, and how to run a configuration through a whole day.
//
//	go run ./examples/workers DIRECTORY COMMAND [ARGUMENT...]
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/trimtab-go/trimtab/cron"
	"github.com/trimtab-go/trimtab/fallback"
	"github.com/trimtab-go/trimtab/scaler"
)

// config is given its scaler, so that a test can pass a fake.
func config(jobs scaler.Scaler) scaler.Config {
	return scaler.Config{
		Max: 20,
		Triggers: []scaler.Trigger{
			{Name: "jobs", Scaler: jobs, Target: scaler.AverageValue(10)},
			{Name: "office", Scaler: cron.MustParseWindow("Mon-Fri 09:00-17:00", time.UTC), Target: scaler.WhileActive(2)},
		},
		Fallback: fallback.AtLeast(5).After(2 * time.Minute),
	}
}

// A spool is a [scaler.Scaler] that counts the files in a directory.
type spool string

func (dir spool) Measure(context.Context, scaler.Request) (scaler.Reading, error) {
	jobs, err := os.ReadDir(string(dir))
	if err != nil {
		// Not 0, which would stop the workers because a disk was unmounted.
		return scaler.Reading{}, err
	}
	return scaler.Reading{Value: float64(len(jobs))}, nil
}

func run(ctx context.Context, dir string, command []string, log *slog.Logger) error {
	autoscaler, err := scaler.New(config(spool(dir)))
	if err != nil {
		return err
	}
	workers := &pool{command: command}
	defer workers.close() // Run leaves the count as it is
	return autoscaler.Run(ctx, workers, scaler.WithLogger(log))
}

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: workers DIRECTORY COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1], os.Args[2:], slog.Default()); err != nil {
		log.Fatal(err)
	}
}
