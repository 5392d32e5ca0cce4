package activity

import "github.com/gpuboard/gpuboard/internal/frame"

// This file tells slow reading and writing from a heartbeat.

const (
	// A loop that polls a small file reads less than so many bytes a second.
	pollBytes = 4 << 10
	// A watchdog's messages, and its bytes a second, stay below pingBytes. No web request is so short.
	pingBytes = 160
)

// trickles reports whether a thread moves a few bytes that are no heartbeat.
func (p *process) trickles(t thread, seconds float64) bool {
	memory, read := p.memoryOf(t.id), t.used.read
	newWrites, newReads := memory.writes.deviates(t.used.written, seconds), memory.reads.deviates(read, seconds)
	reads := read >= pollBytes*seconds
	if t.leads {
		writesMapping := t.used.dirtied > 0 && t.used.faults > 0 // opening a lock dirties its inode, but with no fault
		return t.used.written > 0 || writesMapping || reads
	}
	return !t.isLogger && (newWrites || reads && newReads)
}

func trickle(t thread, bytesPerSecond float64) frame.Action {
	a := frame.Action{Kind: frame.TricklesAside, Call: t.place.Call, BytesPerSecond: bytesPerSecond}
	if t.leads {
		a.Kind = frame.Trickles
	}
	return a
}

// traffic returns what the process does on its connections. The kernel does not say which
// thread that was, so it is put down to the likeliest of those that have run.
func (p *process) traffic(threads []thread, seconds float64) (frame.Action, bool) {
	var by thread
	loggerRan, otherRan := false, false
	for _, t := range threads {
		switch {
		case t.used.cpu == 0:
		case t.isLogger:
			loggerRan = true
		case t.leads || t.isPython && !by.leads:
			by, otherRan = t, true
		}
	}
	onlyLoggerRan := loggerRan && !otherRan
	var all, own float64
	for _, f := range p.flows {
		isUnusual := f.baseline.deviates(f.grown.bytes, seconds)
		isPing := f.grown.bytes < pingBytes*min(f.grown.segments, seconds)
		isWatchdog, isRendezvous := isPing && !isUnusual, f.isOld && p.launches
		if isWatchdog || isRendezvous {
			continue
		}
		all += f.grown.bytes
		isHeartbeat := onlyLoggerRan || !isUnusual && !by.leads
		if !isHeartbeat || f.isSending {
			own += f.grown.bytes
		}
	}
	if p.networks.overflows(networking, all, seconds) {
		return frame.Action{Kind: frame.Transfers, Call: by.place.Call, BytesPerSecond: all / seconds}, true
	}
	return trickle(by, own/seconds), own > 0 && !p.isLogger()
}
