// Package wrapped lets a built-in source work inside a program's own Source as it does
// without that wrapper.
//
// The public Read method takes only a context, so nothing else can pass through a wrapper.
// A driver shared by the whole process would not do: each reading takes the Xid errors since
// the one before, and two monitors would take them from each other.
package wrapped

import (
	"context"

	"github.com/gpuboard/gpuboard/internal/gpu"
)

// A Call is what a monitor has for the built-in source inside a wrapper.
type Call struct {
	Request gpu.Request
	Drivers map[string]gpu.Reader // by name; the monitor keeps them open
}

type callKey struct{}

// NewContext returns the context to give the wrapper.
func NewContext(ctx context.Context, c Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// FromContext returns the Call of a monitor, or the zero Call outside one.
func FromContext(ctx context.Context) Call {
	c, _ := ctx.Value(callKey{}).(Call)
	return c
}
