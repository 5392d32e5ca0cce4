// Package sample is the sampling loop. It reads the GPUs and the host at each
// tick, notices their troubles, and hands the frame to every receiver.
//
// The source, the host and each receiver have goroutines of their own, so that
// none of them can hold up the loop for long.
package sample

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/internal/host"
	"github.com/gpuboard/gpuboard/internal/logdir"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/source"
	"github.com/gpuboard/gpuboard/metric"
)

// How long the last sample waits for what may be stuck, from the end of Run's context.
const (
	lastReadingLimit = time.Second
	lastSampleLimit  = 1200 * time.Millisecond // with the host's metrics
)

// A Source reads the GPUs.
type Source struct {
	Read  source.ReadFunc
	Close func() // after the last Read has returned; may be nil
}

// A Config sets up a Loop.
type Config struct {
	Interval    time.Duration
	DetailEvery int
	Source      Source
	Selection   source.Selection
	Host        Host               // this machine, by default
	Roots       func() []host.Root // of the job's process trees
	Signs       func() frame.Signs // what the job has shown since the last call; may be nil
	Observe     func(*frame.Frame) // sees each frame before the receivers, and must not block; may be nil
	Recording   *recording.Recording
	File        *logdir.Writer // may be nil
	Receivers   []Receiver
	Logger      *slog.Logger
}

// A Loop makes one recording: call Run, and then Close, or End and Wait.
type Loop struct {
	Config
	reader *reader
	host   *hostReader
	watch  *watch
	queues []*queue // that of the File is the first
	log    *queue

	ticks              int
	hostDue, detailDue bool
	outOfTime          <-chan struct{}  // closed when the last sample must be out
	stoppedAt          func() time.Time // fixed by its first call, as Run's context ends
	cancelWrites       context.CancelFunc
}

// New returns a Loop. Nothing happens until Run.
func New(c Config) *Loop {
	l := &Loop{Config: c, reader: newReader(), host: &hostReader{host: cmp.Or[Host](c.Host, &host.Sampler{})}}
	l.watch = newWatch(c.Selection, l.host)
	l.log = newQueue(Receiver{Name: "the logger", Write: l.logEvents})
	if c.File != nil {
		write := func(_ context.Context, f *frame.Frame) error { return c.File.Write(f) }
		l.queues = append(l.queues, newQueue(Receiver{"writing the event file", write, c.File.Close}))
	}
	for _, r := range c.Receivers {
		l.queues = append(l.queues, newQueue(r))
	}
	return l
}

func (l *Loop) allQueues() []*queue { return append(slices.Clip(l.queues), l.log) }

// Run samples until ctx ends, and then once more.
func (l *Loop) Run(ctx context.Context) {
	readCtx, cancelReads := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelReads()
	go l.reader.run(readCtx, l.Source)
	var writeCtx context.Context
	writeCtx, l.cancelWrites = context.WithCancel(context.WithoutCancel(ctx))
	for _, q := range l.allQueues() {
		go q.run(writeCtx)
	}
	lastReadingBy := after(ctx, lastReadingLimit)
	l.outOfTime = after(ctx, lastSampleLimit)
	l.stoppedAt = sync.OnceValue(time.Now)
	context.AfterFunc(ctx, func() { l.stoppedAt() })

	l.tick(time.Now())
	ticker := time.NewTicker(l.Interval) // it keeps to its grid, and drops the ticks that a suspend swallows
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			l.tick(time.Now())
		case r := <-l.reader.results:
			l.publish(l.reader.finish(r), false)
		case <-ctx.Done():
		}
	}
	l.lastSample(lastReadingBy)
}

// after returns a channel that is closed a given time after ctx has ended.
func after(ctx context.Context, limit time.Duration) <-chan struct{} {
	c := make(chan struct{})
	context.AfterFunc(ctx, func() { time.AfterFunc(limit, func() { close(c) }) })
	return c
}

func (l *Loop) tick(now time.Time) {
	if l.ticks%l.DetailEvery == 0 {
		l.hostDue, l.detailDue = true, true
	}
	l.ticks++
	switch {
	case l.reader.ask(now, l.detailDue):
		l.detailDue = false
	case l.reader.overdue(now):
		l.publish(reading{at: now, detail: l.hostDue, err: errHung}, false)
	case l.hostDue: // the source is just slow, which must not hold up the host's metrics
		l.publish(reading{at: now, detail: true, pending: true}, false)
	}
}

var errUnanswered = errors.New("the recording ended before the GPU driver gave its first reading")

// lastSample finishes the reading under way, if any, and then takes its own.
func (l *Loop) lastSample(giveUp <-chan struct{}) {
	await := func(last bool) bool {
		select {
		case r := <-l.reader.results:
			l.publish(l.reader.finish(r), last)
			return true
		case <-giveUp:
			return false
		}
	}
	if l.reader.state != idle && !l.reader.overdue(time.Now()) {
		await(false)
	}
	if l.reader.ask(time.Now(), true) && await(true) {
		return
	}
	last := reading{at: time.Now(), detail: true}
	switch {
	case l.reader.overdue(last.at):
		last.err = errHung
	case !l.reader.answered:
		last.err = errUnanswered
	default:
		last.pending = true
	}
	l.publish(last, true)
}

// publish completes a reading, and hands its frame to every receiver.
func (l *Loop) publish(r reading, last bool) {
	s := &r.snapshot
	s.Time, s.Detail, s.Host = r.at, r.detail, metric.Values{}
	roots := l.Roots()
	if r.detail {
		s.Host, l.hostDue = l.host.read(s, roots, l.outOfTime), false
	}
	l.watch.noteImpossible(noGPU, gpu.CheckHost(&s.Host))
	if !r.pending {
		l.watch.observe(s, r.err)
		l.watch.guessJobGPUs(s, len(roots) > 0, last)
	}
	l.raiseOwnTroubles(r.at)
	events := l.watch.endSample(r.detail, last)
	s.Events = withoutPaths(events)
	if l.Signs != nil {
		l.Recording.Observe(l.Signs())
	}
	f := l.Recording.Sample(s)
	l.offer(f)
	fromAnalysis := f.Events[len(events):]
	l.say(slices.Concat(l.watch.troubles.withoutQuietNotes(events), fromAnalysis))
}

// raiseOwnTroubles tells of what is wrong with the host's metrics, the File and the receivers.
func (l *Loop) raiseOwnTroubles(now time.Time) {
	if err := l.host.latest.err; err != nil {
		l.watch.warn(err.Error())
	}
	if l.host.isHung(now) {
		l.watch.warn("the host's metrics are missing, since a read of /proc does not return")
	}
	if l.File != nil && l.File.Note() != "" {
		l.watch.troubles.note(noGPU, l.File.Note())
	}
	for i, q := range l.queues {
		if err := q.trouble(now); err != nil {
			l.watch.sinkFails(i, q.Name, err)
		}
	}
}

// withoutPaths returns events as they may be stored and sent on.
func withoutPaths(events []metric.Event) []metric.Event {
	events = slices.Clone(events)
	for i, e := range events {
		events[i].Message = plain.WithoutPaths(e.Message)
	}
	return events
}

func (l *Loop) offer(f *frame.Frame) {
	if l.Observe != nil {
		l.Observe(f)
	}
	for _, q := range l.queues {
		q.offer(f)
	}
}

// say hands events to the Logger.
func (l *Loop) say(events []metric.Event) {
	if len(events) > 0 {
		l.log.offer(&frame.Frame{Events: events})
	}
}
