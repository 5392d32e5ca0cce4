//go:build linux && cgo && !nonvml

package nvml

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuboard/gpuboard/internal/gpu"
	"github.com/gpuboard/gpuboard/metric"
)

// A device is a GPU or a MIG instance, between readings.
type device struct {
	handle   nvml.Device   // nil if the driver gave none
	info     metric.Device // what does not change
	failed   bool          // nothing could be read last time
	activity *activity     // nil without GPM

	xids     []int // since the last reading
	xidCount int   // since the session began, without those of instances

	// Of a GPU.
	watched   bool // for Xid errors
	migMode   bool
	onModule  bool // with a Grace CPU, whose energy the driver's counter includes
	instances []*device

	// Of an instance.
	isInstance                   bool
	gpuInstance, computeInstance int
}

// connect takes a GPU's handle, and reads what does not change.
func (s *Session) connect(d *device) nvml.Return {
	h, ret := nvml.DeviceGetHandleByIndex(d.info.Index)
	if ret != nvml.SUCCESS {
		if d.handle == nil {
			d.info.Err = describe(ret)
		}
		return ret
	}
	uuid, _ := ask(s.lib, "nvmlDeviceGetUUID", h.GetUUID)
	isStillLost, isAnotherGPU := uuid == "", d.info.UUID != "" && uuid != d.info.UUID
	if d.handle != nil && (isStillLost || isAnotherGPU) {
		return ret
	}
	d.release()
	d.handle, d.info = h, metric.Device{Index: d.info.Index, UUID: uuid, Name: s.name(h)}
	d.info.Cores, _ = ask(s.lib, "nvmlDeviceGetNumGpuCores", h.GetNumGpuCores)
	if s.lib.has("nvmlDeviceGetCudaComputeCapability") {
		if major, minor, ret := h.GetCudaComputeCapability(); ret == nvml.SUCCESS {
			d.info.ComputeCapability = fmt.Sprintf("%d.%d", major, minor)
		}
	}
	if per := coresPerMultiprocessor[d.info.ComputeCapability]; per > 0 && d.info.Cores%per == 0 {
		d.info.Multiprocessors = d.info.Cores / per
	}
	if mode, ok := ask(s.lib, "nvmlDeviceGetComputeMode", h.GetComputeMode); ok {
		d.info.ComputeMode = computeModes[mode]
	}
	if s.events != nil && h.RegisterEvents(nvml.EventTypeXidCriticalError, s.events) == nvml.SUCCESS {
		d.watched = true
	}
	d.activity = newActivity(s.lib, h, h.GpmSampleGet)
	if d.activity == nil && uuid != "" {
		s.note("no SM, tensor, PCIe or NVLink activity where the driver says that a GPU lacks GPM, as all before Hopper do, and GeForce cards before the 50 series")
	}
	d.onModule = s.isOnModule(h, d.info.Name)
	if d.onModule {
		s.note("power, its limit and energy are the GPU's alone, without the Grace CPU on its module; energy is added up from power")
	}
	return ret
}

func (s *Session) note(text string) {
	if !slices.Contains(s.notes, text) {
		s.notes = append(slices.Clip(s.notes), text) // earlier snapshots share the list
	}
}

// isOnModule reports whether a GPU shares a module with a CPU, as on GH200 and GB200. There
// the calls for power and its limit answer for the GPU, and that for energy for the whole module.
func (s *Session) isOnModule(h nvml.Device, name string) bool {
	link, _ := ask(s.lib, "nvmlDeviceGetC2cModeInfoV", h.GetC2cModeInfoV().V1)
	return link.IsC2cEnabled != 0 || strings.Contains(name, "GH200") // its first drivers lack the call
}

var computeModes = map[nvml.ComputeMode]string{
	nvml.COMPUTEMODE_DEFAULT:           "Default",
	nvml.COMPUTEMODE_EXCLUSIVE_THREAD:  "Exclusive_Thread",
	nvml.COMPUTEMODE_PROHIBITED:        "Prohibited",
	nvml.COMPUTEMODE_EXCLUSIVE_PROCESS: "Exclusive_Process",
}

// NVML counts cores but not multiprocessors. An architecture that is not
// listed gets no count.
var coresPerMultiprocessor = map[string]int{
	"3.0": 192, "3.2": 192, "3.5": 192, "3.7": 192, "5.0": 128, "5.2": 128, "5.3": 128,
	"6.0": 64, "6.1": 128, "6.2": 128, "7.0": 64, "7.2": 64, "7.5": 64,
	"8.0": 64, "8.6": 128, "8.7": 128, "8.9": 128, "9.0": 128,
	"10.0": 128, "10.3": 128, "12.0": 128, "12.1": 128,
}

func (s *Session) name(h nvml.Device) string {
	name, _ := ask(s.lib, "nvmlDeviceGetName", h.GetName)
	return gpu.CleanName(name)
}

func (d *device) release() {
	d.activity.free()
	for _, instance := range d.instances {
		instance.release()
	}
	d.activity, d.instances = nil, nil
}

// read fills in one device. A call that fails costs only its own metrics,
// unless the driver calls the GPU lost: then its other numbers are wrong too.
func (s *Session) read(d *device, out *metric.Device, detail bool) {
	*out = d.info
	out.Xids, d.xids = d.xids, nil
	for i := 0; i < len(s.probes) && d.handle != nil; i++ {
		p := &s.probes[i]
		if !p.appliesTo(d, detail) {
			continue
		}
		if ret := p.read(d.handle, &out.Values); ret != nvml.SUCCESS && !unsupported(ret) {
			out.Err = describe(ret)
			if errors.Is(out.Err, gpu.ErrLost) {
				out.Values = metric.Values{}
				break
			}
		}
	}
	d.failed = gpu.Lost(out)
	if d.failed {
		return
	}
	if detail {
		out.Processes = s.processes.list(d.handle)
		d.activity.read(&out.Values)
		if d.watched {
			out.Values.Set(metric.XidErrors, float64(d.xidCount))
		}
		if !d.isInstance {
			s.findInstances(d)
		}
	}
	if d.migMode {
		out.Instances = make([]metric.Device, len(d.instances))
		for i, instance := range d.instances {
			s.read(instance, &out.Instances[i], detail)
		}
	}
}

// findInstances lists a GPU's MIG instances. It asks anew each time,
// since handles go stale when MIG is reconfigured.
func (s *Session) findInstances(gpu *device) {
	old := gpu.instances
	gpu.instances = nil
	slots := 0
	if s.lib.has("nvmlDeviceGetMigMode", "nvmlDeviceGetMigDeviceHandleByIndex") {
		if mode, _, ret := gpu.handle.GetMigMode(); ret == nvml.SUCCESS {
			gpu.migMode = mode == nvml.DEVICE_MIG_ENABLE
		}
	}
	if gpu.migMode {
		slots, _ = ask(s.lib, "nvmlDeviceGetMaxMigDeviceCount", gpu.handle.GetMaxMigDeviceCount)
	}
	for slot := range slots {
		h, ret := gpu.handle.GetMigDeviceHandleByIndex(slot)
		if ret != nvml.SUCCESS {
			continue
		}
		uuid, _ := ask(s.lib, "nvmlDeviceGetUUID", h.GetUUID)
		var d *device
		if i := slices.IndexFunc(old, func(d *device) bool { return d.info.UUID == uuid }); i >= 0 {
			d = old[i]
			old = slices.Delete(old, i, i+1)
		} else {
			d = s.newInstance(gpu, h, uuid)
		}
		d.handle, d.info.Index = h, slot
		gpu.instances = append(gpu.instances, d)
	}
	for _, gone := range old {
		gone.release()
	}
}

func (s *Session) newInstance(gpu *device, h nvml.Device, uuid string) *device {
	d := &device{isInstance: true, info: metric.Device{UUID: uuid, Name: s.name(h)}}
	if s.lib.hasVersion("nvmlDeviceGetAttributes") {
		if a, ret := h.GetAttributes(); ret == nvml.SUCCESS {
			d.info.Multiprocessors = int(a.MultiprocessorCount)
		}
	}
	gi, hasGI := ask(s.lib, "nvmlDeviceGetGpuInstanceId", h.GetGpuInstanceId)
	if ci, ok := ask(s.lib, "nvmlDeviceGetComputeInstanceId", h.GetComputeInstanceId); ok && hasGI {
		d.gpuInstance, d.computeInstance = gi, ci
		d.info.InstanceID = fmt.Sprintf("%d/%d", gi, ci)
	}
	if hasGI && s.lib.has("nvmlGpmMigSampleGet") {
		d.activity = newActivity(s.lib, gpu.handle, func(sample nvml.GpmSample) nvml.Return {
			return gpu.handle.GpmMigSampleGet(gi, sample)
		})
	}
	return d
}
