package steps

import (
	"cmp"
	"slices"
)

// avoiding returns the candidates that are not unlikely, or all of them if all are.
func avoiding[S ~[]T, T any](all S, unlikely func(T) bool) S {
	if rest := slices.DeleteFunc(slices.Clone(all), unlikely); len(rest) > 0 {
		return rest
	}
	return all
}

// find returns the first that matches, or nil.
func find[T any](all []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

// appendBounded appends to a list, and first drops its lighter half if it has reached the limit.
func appendBounded[T any, W cmp.Ordered](all []T, next T, limit int, weight func(T) W) []T {
	if len(all) == limit {
		slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
		all = all[:limit/2]
	}
	return append(all, next)
}
