package monitor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/gpuboard/gpuboard/metric"
	"github.com/gpuboard/gpuboard/monitor"
	"github.com/gpuboard/gpuboard/tfevents"
)

// The loss and the GPUs, side by side: "tensorboard --logdir runs" shows both.
func Example() {
	w, err := tfevents.Create("runs/exp1")
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	m := monitor.New(monitor.Config{LogDir: "runs/exp1"})
	if err := m.Start(context.Background()); err != nil {
		log.Panic(err)
	}
	defer m.Stop()

	for step := range int64(1000) {
		loss := 1 / float64(step+1) // one step of training
		if err := w.AddScalar("train/loss", loss, step); err != nil {
			log.Print(err)
		}
		m.SetStep(step)
	}
}

// A program that names its phases learns which of them lost the GPU time.
func ExampleGpuMonitor_SetPhase() {
	m := monitor.New(monitor.Config{LogDir: "runs/exp1"})
	if err := m.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	for step := range int64(1000) {
		m.SetPhase("data")
		time.Sleep(60 * time.Millisecond) // loading a batch
		m.SetPhase("")
		time.Sleep(40 * time.Millisecond) // training on it
		m.SetStep(step)
	}
	m.Stop()

	r := m.Report()
	fmt.Printf("worked for %.0f of %.0f GPU-seconds\n", r.Budget.Working, r.Budget.GPUSeconds)
	for _, c := range r.Causes {
		fmt.Printf("%s lost %.0f\n", c.Phase, c.GPUSeconds)
	}
}

// accelerator is a Source for a device that NVML does not know.
type accelerator struct{}

func (accelerator) Read(context.Context) (metric.Snapshot, error) {
	d := metric.Device{Index: 0, Name: "Accelerator"}
	d.Values.Set(metric.Load, 87)
	return metric.Snapshot{Devices: []metric.Device{d}}, nil
}

// printer is a Sink.
type printer struct{}

func (printer) Write(_ context.Context, s metric.Snapshot) error {
	for _, d := range s.Devices {
		fmt.Println(d.Name, d.Values)
	}
	return nil
}

// A monitor takes one sample when it starts, and one when it stops.
func Example_sourceAndSink() {
	m := monitor.New(monitor.Config{Interval: time.Hour, Source: accelerator{}, Sinks: []monitor.Sink{printer{}}})
	if err := m.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	if err := m.Stop(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Accelerator load=87
	// Accelerator load=87
}

func ExampleRead() {
	snapshot, err := monitor.Read(context.Background())
	if err != nil {
		log.Fatal(err) // it names the cause and the remedy
	}
	for _, d := range snapshot.Devices {
		fmt.Printf("GPU %d has %.1f GiB free\n", d.Index, d.Values.Get(metric.MemoryFreeGiB))
	}
}

func ExampleWait() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	claim, err := monitor.Wait(ctx, monitor.Need{FreeGiB: 20})
	if err != nil {
		log.Panic(err)
	}
	defer claim.Release()
	// CUDA and ROCm read their variables once, when they start.
	for _, entry := range claim.Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
}

// A program that is hung can tell someone, or give up its GPUs.
func ExampleConfig_onAlert() {
	m := monitor.New(monitor.Config{
		LogDir:    "runs/exp1",
		HangAfter: 5 * time.Minute,
		OnAlert: func(f monitor.Finding) {
			if f.Kind == monitor.KindHung {
				log.Print(f.Message)
			}
		},
	})
	if err := m.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	defer m.Stop()
}

func ExampleLoad() {
	reports, err := monitor.Load("runs")
	if err != nil {
		log.Print(err)
	}
	for _, r := range reports {
		fmt.Printf("%s worked for %.0f%% of its time\n", r.Name, 100*r.Budget.Working/r.Budget.GPUSeconds)
	}
}
