// Package gpulog imports saved logs of GPUs, in the forms that people have them.
// It says what it assumes, and refuses a log that is ambiguous.
//
// A log streams through these stages, each of which holds a bounded number of rows:
//
//	lines.go   undoes gzip and UTF-16, and splits the lines
//	formats    finds the log's format, and parses its rows
//	timing     gives each row its time
//	sweep      tells the GPUs apart, and gathers each pass over them into a snapshot
//	import.go  makes the snapshots into frames, and writes them
//
// The file read.go connects the stages, and package row holds what they pass to each other.
// Package wandb imports W&B's files, which are not text.
package gpulog
