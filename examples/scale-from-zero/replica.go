package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"
)

// replicaVariable, set in the environment, makes this program a replica.
const replicaVariable = "SCALE_FROM_ZERO_REPLICA"

// serveReplica echoes request bodies, slowly. It prints its URL when it is ready,
// and returns when its input closes, so it cannot outlive its parent. It does not
// finish its requests first: any that the gate had not drained would fail.
func serveReplica() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		time.Sleep(200 * time.Millisecond)
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(body)
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// A process is a replica as its parent sees it.
type process struct {
	pid    int
	url    string
	exited chan struct{}
	kill   func() error
}

// startProcess returns once the replica is listening.
func startProcess() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), replicaVariable+"=1")
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil { // cmd keeps it open
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{}), kill: cmd.Process.Kill}
	_, err = fmt.Fscanln(stdout, &p.url)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // being killed is its normal end
	}()
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("reading the URL of process %d: %w", p.pid, err)
	}
	return p, nil
}

func (p *process) stop() {
	_ = p.kill() // it may have exited already
	<-p.exited
}
