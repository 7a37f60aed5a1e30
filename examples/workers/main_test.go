package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/scaler"
	"github.com/trimtab-go/trimtab/scaler/scalertest"
)

func TestAMonday(t *testing.T) {
	jobs := scalertest.NewScaler(0)
	sim := scalertest.New(t, config(jobs), "2026-03-30")
	sim.Until("02:00").Always(0, 0)

	// The nightly batch wakes the pool, which sleeps again after the cooldown.
	jobs.Set(150)
	sim.For(time.Minute).Want(15)
	jobs.Set(0)
	sim.For(4*time.Minute).Always(15, 15)
	sim.For(time.Minute).Want(0)

	sim.Until("09:00").Always(0, 0).Want(2)

	// The disk goes away. That is first seen at the next poll, 15 seconds later.
	sim.Until("12:00").Always(2, 2)
	jobs.Fail(errors.New("stale file handle"))
	sim.Until("12:02:15").Always(2, 2).Want(5).WantReason(scaler.ReasonFallback)
	jobs.Recover()
	sim.Until("12:10").Want(2)

	// A restart that loses all state does not shrink the pool in a lull.
	jobs.Set(80)
	sim.Until("15:00").Want(8)
	jobs.Set(0)
	sim.RestartCold(time.Minute).For(5*time.Minute).Always(8, 8)

	sim.Until("17:05").Want(0)
	sim.Until("24:00").Always(0, 0)
}

func TestSpool(t *testing.T) {
	scalertest.Conform(t, func(t *testing.T) scalertest.Subject {
		dir := spoolOf(t, 3)
		return scalertest.Subject{
			Scaler: spool(dir),
			Want:   3,
			Break: func() func() {
				require.NoError(t, os.Rename(dir, dir+".gone"))
				return func() { require.NoError(t, os.Rename(dir+".gone", dir)) }
			},
		}
	})
}

func spoolOf(t *testing.T, jobs int) string {
	dir := t.TempDir()
	for i := range jobs {
		require.NoError(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), nil, 0o600))
	}
	return dir
}
