package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

func openProcess(pid int) (procfs.Proc, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		// Not wrapped: a missing /proc must not pass for a process that has exited.
		return procfs.Proc{}, errors.New("measuring a process needs Linux, with /proc mounted: " + err.Error())
	}
	return proc.Proc(pid)
}

func readProcess(pid int) (counters, error) {
	var stat procfs.ProcStat
	process, err := openProcess(pid)
	if err == nil {
		stat, err = process.Stat()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ESRCH):
		return counters{}, errExited
	case err != nil:
		return counters{}, fmt.Errorf("process %d: %w", pid, err)
	case stat.State == "Z" || stat.State == "X": // exited, and not yet waited for
		return counters{}, errExited
	}
	return counters{
		birth:  stat.Starttime,
		cpu:    time.Duration(stat.CPUTime() * float64(time.Second)),
		memory: new(float64(stat.RSS) * float64(os.Getpagesize())), // ResidentMemory overflows a 32-bit int
	}, nil
}
