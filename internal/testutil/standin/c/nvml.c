// A stand-in for libnvidia-ml.so.1, built against NVIDIA's own header. With
// -DOLD_DRIVER it has only the symbols of a driver from before version 510. With
// -DEARLY_535 its process entries are as wide as those of driver 535.54.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdint.h>
#include <time.h>

#include "script.h"

#define MIB (1024ULL * 1024)

static int sessions, next_xid;
static char registered[MAX_GPUS];

// A handle is the address of a byte, whose place gives the GPU and the instance.
static char handles[MAX_GPUS][MAX_INSTANCES + 1];

static nvmlDevice_t handle_of(target who) { return (nvmlDevice_t){(void *)&handles[who.gpu][who.mig + 1]}; }

static target target_of(nvmlDevice_t d) {
    long at = (char *)d.handle - &handles[0][0];
    return (target){at / (MAX_INSTANCES + 1), at % (MAX_INSTANCES + 1) - 1};
}

// The CUDA toolkit's stub library prints a banner.
__attribute__((constructor)) static void print_banner(void) {
    refresh();
    if (*lookup(machine, "banner")) dprintf(STDOUT_FILENO, "%s\n", lookup(machine, "banner"));
}

static void crash_if_asked(void) {
    if (!frozen && number(machine, "crash")) *(volatile int *)NULL = 0;
}

static int check(const char *call, target who, const char *key) {
    enter(call);
    crash_if_asked();
    if (!sessions) return NVML_ERROR_UNINITIALIZED;
    if (!frozen && who.gpu != ALL) hang(who);
    int code = frozen ? 0 : failure(machine, "nvml");
    if (!code && !frozen && who.gpu != ALL) code = failure((target){who.gpu, WHOLE}, "lost");
    return code ? code : failure(who, key);
}

// Each function starts with one of these, and returns if the script has a failure for it.
#define SYSTEM(key) \
    int code = check(__func__, machine, key); \
    if (code) return code
#define DEVICE(key) \
    target who = target_of(d); \
    int code = check(__func__, who, key); \
    if (code) return code
#define GETTER(name, type, key, value) \
    nvmlReturn_t name(nvmlDevice_t d, type *out) { \
        DEVICE(key); \
        *out = value; \
        return NVML_SUCCESS; \
    }

nvmlReturn_t nvmlInit_v2(void) {
    enter(__func__);
    crash_if_asked();
    int code = failure(machine, "driver") ?: failure(machine, "nvml");
    if (!code && number(machine, "attach_in_init")) attach_all();
    if (!code && !sessions++) next_xid = entry_count; // the driver keeps no history
    return code;
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); } // for pynvml

const char *nvmlErrorString(nvmlReturn_t code) { return code ? "Stand-in Error" : "Success"; }

nvmlReturn_t nvmlShutdown(void) {
    SYSTEM("");
    sessions--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned size) {
    SYSTEM("");
    snprintf(out, size, "%s", lookup(machine, "version"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *out) {
    SYSTEM("");
    *out = 13010;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) {
    SYSTEM("");
    *out = number(machine, "gpus");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *out) {
    target who = {index, WHOLE};
    int code = check(__func__, who, "");
    if (!code && index >= number(machine, "gpus")) code = NVML_ERROR_INVALID_ARGUMENT;
    if (code) return code;
    attach(index);
    *out = handle_of(who);
    return code;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char *out, unsigned size) {
    DEVICE("uuid");
    uuid_of(who, out, size);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char *out, unsigned size) {
    DEVICE("name");
    snprintf(out, size, "%s", lookup(who, "name"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t d, int *major, int *minor) {
    DEVICE("capability");
    sscanf(lookup(who, "capability"), "%d.%d", major, minor);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t *out) {
    DEVICE("load");
    *out = (nvmlUtilization_t){number(who, "load"), number(who, "busy")};
    return NVML_SUCCESS;
}

// Real sizes are not whole MiB; nvidia-smi rounds them up.
static unsigned long long bytes(double mib) { return mib > 0 ? mib * MIB - 4096 : 0; }

static double free_mib(target who) { return number(who, "total") - number(who, "reserved") - number(who, "used"); }

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *out) {
    DEVICE("used");
    *out = (nvmlMemory_t){bytes(number(who, "total")), bytes(free_mib(who)), bytes(number(who, "used") + number(who, "reserved"))};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t sensor, unsigned *out) {
    DEVICE("temperature");
    *out = number(who, "temperature");
    return failure(who, "old_temperature");
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t d, nvmlClockType_t type, unsigned *out) {
    const char *key = type == NVML_CLOCK_SM ? "clock_sm" : type == NVML_CLOCK_MEM ? "clock_memory" : "";
    DEVICE(key);
    *out = number(who, key);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long *out) {
    DEVICE("ecc");
    *out = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counter == NVML_VOLATILE_ECC ? number(who, "ecc") : 77;
    return NVML_SUCCESS;
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

// Unless the script sets the counter, it runs at the scripted power.
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t d, unsigned long long *out) {
    static double joules[MAX_GPUS], at[MAX_GPUS];
    DEVICE("energy");
    double t = now();
    joules[who.gpu] += (t - at[who.gpu]) * (number(who, "power") + 200 * number(who, "c2c"));
    at[who.gpu] = t;
    *out = *lookup(who, "energy") ? number(who, "energy") * 3.6e6 : joules[who.gpu] * 1000;
    return NVML_SUCCESS;
}

GETTER(nvmlDeviceGetPowerUsage, unsigned, "power", number(who, "power") * 1000)
GETTER(nvmlDeviceGetEnforcedPowerLimit, unsigned, "limit", number(who, "limit") * 1000)
GETTER(nvmlDeviceGetFanSpeed, unsigned, "fan", number(who, "fan"))
GETTER(nvmlDeviceGetComputeMode, nvmlComputeMode_t, "mode", number(who, "mode"))
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "reasons", number(who, "reasons"))

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t d, nvmlPcieUtilCounter_t counter, unsigned *out) {
    DEVICE("");
    usleep(20000);
    *out = 0;
    return NVML_SUCCESS;
}

#ifdef EARLY_535
#define EXTRA_BYTES 8
#else
#define EXTRA_BYTES 0
#endif

// PROCESSES defines one version of a process list; the versions differ in their struct.
#define PROCESSES(name, type, key) \
    nvmlReturn_t name(nvmlDevice_t d, unsigned *count, type *out) { \
        unsigned room = *count, pid; \
        *count = 0; \
        DEVICE(key); \
        const char *list = lookup(who, key); \
        struct { type info; char extra[EXTRA_BYTES]; } *entry = (void *)out; \
        for (long mib; next_process(&list, &pid, &mib); ++*count) \
            if (*count < room) entry[*count] = (typeof(*entry)){{pid, mib < 0 ? UINT64_MAX : mib * MIB}}; \
        return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS; \
    }

static int shares_pool(target who) { return number((target){who.gpu, WHOLE}, "one_pool"); }
static unsigned gpu_instance(target who) { return shares_pool(who) ? 1 : who.mig + 1; }
static unsigned compute_instance(target who) { return shares_pool(who) ? who.mig : 0; }

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *out) {
    SYSTEM("");
    out->handle = (void *)registered;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
    SYSTEM("");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t d, unsigned long long types, nvmlEventSet_t set) {
    DEVICE("events");
    registered[who.gpu] = types == nvmlEventTypeXidCriticalError;
    return registered[who.gpu] ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *out, unsigned timeout) {
    SYSTEM("");
    while (next_xid < entry_count) {
        struct entry *e = &entries[next_xid++];
        if (strcmp(e->key, "xid") || !registered[e->who.gpu]) continue;
        *out = (nvmlEventData_t){handle_of((target){e->who.gpu, WHOLE}), nvmlEventTypeXidCriticalError, atoi(e->value), -1, -1};
        if (e->who.mig != WHOLE) out->gpuInstanceId = gpu_instance(e->who), out->computeInstanceId = compute_instance(e->who);
        return NVML_SUCCESS;
    }
    if (timeout) usleep(timeout * 1000);
    return NVML_ERROR_TIMEOUT;
}

#ifdef OLD_DRIVER

PROCESSES(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t, "processes")

#else

PROCESSES(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcessInfo_t, "processes")
PROCESSES(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlProcessInfo_t, "mps")
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlProcessInfo_t, "graphics")
GETTER(nvmlDeviceGetNumGpuCores, unsigned, "cores", number(who, "cores"))
GETTER(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "reasons", number(who, "reasons"))
GETTER(nvmlDeviceGetMaxMigDeviceCount, unsigned, "instances", MAX_INSTANCES)
GETTER(nvmlDeviceGetGpuInstanceId, unsigned, "", gpu_instance(who))
GETTER(nvmlDeviceGetComputeInstanceId, unsigned, "", compute_instance(who))

// These two are here only because they tell an early R535 driver from a later one.
nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(nvmlDevice_t d, nvmlConfComputeMemSizeInfo_t *out) { return NVML_ERROR_NOT_SUPPORTED; }
#ifndef EARLY_535
nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t d, nvmlProcessDetailList_t *out) { return NVML_ERROR_NOT_SUPPORTED; }
#endif

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *out) {
    DEVICE("used");
    if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *out = (nvmlMemory_v2_t){out->version, bytes(number(who, "total")), bytes(number(who, "reserved")), bytes(free_mib(who)), bytes(number(who, "used"))};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t d, nvmlTemperature_t *out) {
    DEVICE("temperature");
    out->temperature = number(who, "temperature");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending) {
    DEVICE("");
    *current = *pending = mig_mode(who);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned index, nvmlDevice_t *out) {
    DEVICE("");
    if (index >= number(who, "instances")) return NVML_ERROR_NOT_FOUND;
    *out = handle_of((target){who.gpu, index});
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t *out) {
    DEVICE("");
    *out = (nvmlDeviceAttributes_t){.multiprocessorCount = 16};
    return who.mig == WHOLE ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

struct nvmlGpmSample_st { target who; double time; };

// These are for W&B's sampler.
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *out) { return nvmlSystemGetCudaDriverVersion(out); }
GETTER(nvmlDeviceGetBrand, nvmlBrandType_t, "", NVML_BRAND_NVIDIA)
GETTER(nvmlDeviceGetArchitecture, nvmlDeviceArchitecture_t, "", NVML_DEVICE_ARCH_HOPPER)

GETTER(nvmlDeviceGetC2cModeInfoV, nvmlC2cModeInfo_v1_t, "c2c", (nvmlC2cModeInfo_v1_t){number(who, "c2c")})

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t d, nvmlGpmSupport_t *out) {
    DEVICE("gpm");
    out->isSupportedDevice = number(who, "gpm");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *out) {
    SYSTEM("");
    out->handle = calloc(1, sizeof *out->handle);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
    SYSTEM("");
    free(sample.handle);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t d, nvmlGpmSample_t sample) {
    DEVICE("gpm");
    *sample.handle = (struct nvmlGpmSample_st){who, now()};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t d, unsigned instance, nvmlGpmSample_t sample) {
    DEVICE("gpm");
    *sample.handle = (struct nvmlGpmSample_st){{who.gpu, instance - 1}, now()};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *q) {
    static const char *keys[64] = {[2] = "sm", [3] = "occupancy", [5] = "tensor", [10] = "dram", [12] = "fp32",
                                   [20] = "pcie_tx", [21] = "pcie_rx", [60] = "nvlink_rx", [61] = "nvlink_tx"};
    SYSTEM("");
    double window = q->sample2.handle->time - q->sample1.handle->time;
    if (q->version != NVML_GPM_METRICS_GET_VERSION || !q->sample1.handle->time || window <= 0.1) return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < q->numMetrics; i++) {
        const char *key = q->metrics[i].metricId < 64 ? keys[q->metrics[i].metricId] : NULL;
        q->metrics[i].nvmlReturn = key ? failure(q->sample2.handle->who, key) : NVML_ERROR_NOT_SUPPORTED;
        q->metrics[i].value = key ? number(q->sample2.handle->who, key) : 0;
    }
    return NVML_SUCCESS;
}

#endif
