package gpu

import (
	"context"

	"github.com/gpuboard/gpuboard/metric"
)

// A Request says how a built-in source is to read. The zero value asks for a detail reading.
type Request struct {
	Quick    bool      // leave out what is slow to read
	Progress *Progress // is told of each step; may be nil
}

// A Reader is a built-in source. The devices that it returns are the caller's to change.
type Reader interface {
	Read(context.Context, Request) (metric.Snapshot, error)
}
