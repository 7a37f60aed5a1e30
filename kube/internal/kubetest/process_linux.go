package kubetest

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"syscall"
)

// dieWithParent covers a test binary that panics, times out or is killed, and
// so runs no cleanup.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// loopback picks from 127.0.0.0/8, all of which Linux answers itself.
func loopback() string {
	return fmt.Sprintf("127.%d.%d.%d", 2+rand.N(250), rand.N(256), 1+rand.N(254))
}
