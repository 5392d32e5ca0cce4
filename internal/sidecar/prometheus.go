package sidecar

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/plain"
	"github.com/gpuboard/gpuboard/internal/prometheus"
	"github.com/gpuboard/gpuboard/internal/recording"
	"github.com/gpuboard/gpuboard/internal/sample"
)

// PrometheusOptions say where Prometheus finds the recording. Either may be empty.
type PrometheusOptions struct {
	Prometheus     string // an address to listen on
	PrometheusFile string
}

// exportToPrometheus returns a receiver for each way that was asked for. Each has an
// Exporter of its own, so that a disk that hangs does not hold up the scrapes.
func (s *Sidecar) exportToPrometheus(name string, rec *recording.Recording) (receivers []sample.Receiver) {
	o := prometheus.Options{LogDir: plain.Path(s.logdir, s.cwd), Name: name, PID: os.Getpid(), Interval: s.Interval, DetailEvery: s.DetailEvery, Progress: rec.Progress}
	if s.Prometheus != "" {
		receivers = append(receivers, s.serve(prometheus.New(o)))
	}
	if s.PrometheusFile != "" {
		file := &prometheus.File{Path: s.absolute(s.PrometheusFile), Exporter: prometheus.New(o)}
		receivers = append(receivers, sample.Receiver{Name: "writing the file for Prometheus", Write: file.Write, Close: file.Close})
	}
	return receivers
}

// serve listens from the first frame on, in the receiver's goroutine, since the
// lookup of a host's name can take long.
func (s *Sidecar) serve(e *prometheus.Exporter) sample.Receiver {
	server := e.Server()
	listen := sync.OnceFunc(func() {
		listener, err := net.Listen("tcp", s.Prometheus)
		if err != nil {
			s.Logger.Warn(fmt.Sprintf("nothing is served to Prometheus: %v", err))
			return
		}
		go server.Serve(listener) //nolint:errcheck // it retries what can be retried, and ends with Close
		s.Logger.Info(fmt.Sprintf("serving http://%v/metrics", listener.Addr()))
	})
	return sample.Receiver{
		Name: "serving Prometheus",
		Write: func(ctx context.Context, f *frame.Frame) error {
			defer listen()
			return e.Write(ctx, f)
		},
		Close: server.Close,
	}
}
