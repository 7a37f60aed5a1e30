package kubetest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// A Process is a child that does not outlive the tests.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// StartProcess starts cmd, with its output appended to the file log.
func StartProcess(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports it
		close(p.exited)
	}()
	return p, nil
}

// Kill ends the process with no chance to clean up, and waits until it is gone.
func (p *Process) Kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // fails only if it has exited
		<-p.exited
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// ExitCode returns the process's exit code, once it has exited.
func (p *Process) ExitCode() (code int, exited bool) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// alive returns an error with the last of the output if the process has exited.
func (p *Process) alive() error {
	code, exited := p.ExitCode()
	if !exited {
		return nil
	}
	lines := strings.Split(p.Output(), "\n")
	return fmt.Errorf("%s exited with code %d:\n%s", p.cmd.Path, code, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}

// FreeAddresses returns n different loopback addresses that nothing listens on.
// They have an IP address to themselves where the system allows, so that no other
// test takes a port before its server has started, or during an outage.
func FreeAddresses(n int) ([]string, error) {
	host := loopback()
	var addresses []string
	for range n {
		l, err := net.Listen("tcp", host+":0")
		if err != nil {
			return nil, err
		}
		defer l.Close() // held until all are chosen, so that they differ
		addresses = append(addresses, l.Addr().String())
	}
	return addresses, nil
}
