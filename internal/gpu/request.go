package gpu

import "context"

// A Request says how a built-in source is to read. The zero value asks for everything.
type Request struct {
	Quick    bool      // leave out what is slow to read
	Progress *Progress // is told of each step; may be nil
}

type requestKey struct{}

// Into returns a context that takes the request through the public Source interface, whose
// Read has no other argument. So it reaches a built-in source under a caller's wrapper.
func (r Request) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// RequestIn returns what [Request.Into] has put in a context, or the zero Request.
func RequestIn(ctx context.Context) Request {
	r, _ := ctx.Value(requestKey{}).(Request)
	return r
}
