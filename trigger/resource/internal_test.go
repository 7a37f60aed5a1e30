package resource

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
)

func TestAHistoryStaysShort(t *testing.T) {
	var w watch
	for i := range int64(100_000) {
		w.record(time.UnixMilli(i), counters{}, false, time.Second)
	}
	assert.LessOrEqual(t, len(w.marks), marksPerWindow*windowsKept+2)
}

func TestAReusedPIDIsANewReplica(t *testing.T) {
	var w watch
	w.record(time.Unix(0, 0), counters{birth: 1}, false, time.Second)
	w.record(time.Unix(60, 0), counters{birth: 2, cpu: time.Minute}, false, time.Second)
	cores, _ := w.mean(mark{time.Unix(60, 0), time.Minute}, time.Second, time.Second)
	assert.Nil(t, cores)
}

func TestLocateCgroup(t *testing.T) {
	for _, test := range []struct{ path, root, want string }{
		{"/", "/", "/v2"},
		{"/system.slice/web.service", "/", "/v2/system.slice/web.service"},
		{"/docker/abc/web", "/docker/abc", "/v2/web"},
		{"/docker/abcd", "/docker/abc", ""},
		{"/../outside", "/", ""},
	} {
		got, err := locateCgroup(
			[]procfs.Cgroup{{HierarchyID: 4, Path: "/memory"}, {Path: test.path}},
			[]*procfs.MountInfo{{FSType: "cgroup", Root: "/", MountPoint: "/v1"}, {FSType: "cgroup2", Root: test.root, MountPoint: "/v2"}},
		)
		assert.Equal(t, filepath.FromSlash(test.want), got)
		assert.Equal(t, test.want == "", err != nil)
	}
}
