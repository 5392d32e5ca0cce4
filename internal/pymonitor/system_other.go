//go:build !linux

package pymonitor

import "github.com/gpuboard/gpuboard/internal/frame"

// Only on Linux can "gpuboard run" read a monitor's buffer, so elsewhere a monitor always records.
func isUnderRun(int) bool { return false }

func yamaAdmits(int) bool { return false }

type exitWatch struct{}

func watchExit(int) exitWatch { return exitWatch{} }

func (exitWatch) outcome() frame.Outcome { return frame.Outcome{Vanished: true} }
