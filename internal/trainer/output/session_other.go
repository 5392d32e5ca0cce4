//go:build !unix

package output

func session(int) int { return 0 }
