package gpu

import (
	"context"
	"time"
)

// Quickly makes the request in a context a quick one.
func Quickly(ctx context.Context) context.Context {
	return Request{Quick: true, Progress: RequestIn(ctx).Progress}.Into(ctx)
}

// IsQuick reports whether the request in a context is a quick one.
func IsQuick(ctx context.Context) bool { return RequestIn(ctx).Quick }

// WithProgress returns a context whose request reports to p.
func WithProgress(ctx context.Context, p *Progress) context.Context {
	return Request{Progress: p}.Into(ctx)
}

// Advance is [Progress.Advance] for the request in a context.
func Advance(ctx context.Context, allowance time.Duration) {
	RequestIn(ctx).Progress.Advance(allowance)
}
