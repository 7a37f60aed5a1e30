//go:build !linux

package kubetest

import "os/exec"

func dieWithParent(*exec.Cmd) {}

func loopback() string { return "127.0.0.1" }
