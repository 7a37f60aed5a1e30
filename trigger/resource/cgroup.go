package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// CgroupOf returns the directory of the cgroup v2 that a process is in, for
// [Replica.Cgroup]. Use it for a replica that has a cgroup to itself, such as a
// container or a systemd service.
func CgroupOf(pid int) (string, error) {
	dir, err := findCgroup(pid)
	if err != nil {
		return "", fmt.Errorf("finding the cgroup of process %d: %w", pid, err)
	}
	return dir, nil
}

func findCgroup(pid int) (string, error) {
	process, err := openProcess(pid)
	if err != nil {
		return "", err
	}
	groups, err := process.Cgroups()
	if err != nil {
		return "", err
	}
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", err
	}
	return locateCgroup(groups, mounts)
}

func locateCgroup(groups []procfs.Cgroup, mounts []*procfs.MountInfo) (string, error) {
	for _, group := range groups {
		for _, mount := range mounts {
			// Hierarchy 0 is v2. A mount may show only a part of it.
			below, ok := strings.CutPrefix(group.Path+"/", strings.TrimSuffix(mount.Root, "/")+"/")
			if ok && group.HierarchyID == 0 && mount.FSType == "cgroup2" && !strings.HasPrefix(below, "../") {
				return filepath.Join(mount.MountPoint, below), nil
			}
		}
	}
	return "", errors.New("it is in no cgroup v2 that is mounted here")
}

func readCgroup(dir string) (counters, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		// A cgroup is removed when its service stops, but a path that leads
		// nowhere near a hierarchy is a mistake.
		if !underCgroup(dir) {
			return counters{}, fmt.Errorf("not in a cgroup v2 hierarchy: %w", err)
		}
		return counters{}, errExited
	}
	// The root cgroup has no such file, and is never empty.
	if populated, err := readNumber(dir, "cgroup.events", "populated "); err == nil && populated == 0 {
		return counters{}, errExited
	}
	micros, err := readNumber(dir, "cpu.stat", "usage_usec ")
	if err != nil {
		return counters{}, fmt.Errorf("not readable as a cgroup v2: %w", err)
	}
	c := counters{cpu: time.Duration(micros) * time.Microsecond}
	c.memory, c.memoryErr = workingSet(dir)
	return c, nil
}

func underCgroup(dir string) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if _, err := os.Stat(filepath.Join(parent, "cgroup.controllers")); err == nil {
			return true
		}
	}
	return false
}

func workingSet(dir string) (*float64, error) {
	charged, err := readNumber(dir, "memory.current", "")
	if err != nil {
		return nil, fmt.Errorf("memory needs the cgroup's memory controller: %w", err)
	}
	cache, err := readNumber(dir, "memory.stat", "inactive_file ")
	if err != nil {
		return nil, err
	}
	// The two are read at different instants, so the cache may be the larger.
	return new(float64(charged - min(cache, charged))), nil
}

// readNumber returns the number that follows prefix on a line of a cgroup's file.
func readNumber(dir, file, prefix string) (uint64, error) {
	path := filepath.Join(dir, file)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if digits, ok := strings.CutPrefix(line, prefix); ok {
			n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
			if err != nil {
				return 0, fmt.Errorf("%s: %w", path, err)
			}
			return n, nil
		}
	}
	return 0, fmt.Errorf("%s has no line %q", path, prefix+"N")
}
