//go:build !linux

package nvsmi

import "os/exec"

func isolate(*exec.Cmd) {}
