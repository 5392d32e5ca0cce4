package budget

// What a reading shows.
const (
	// FullLoad is the load, in percent, of a GPU that may be spinning: such a kernel never leaves it.
	FullLoad = 90
	// leastLoad is the least load, in percent, that a driver shows.
	leastLoad = 1
	// idleShare of a GPU's top load is idle: a rank that saves a checkpoint shows that much.
	idleShare = 0.1
	// QuietMemory is the most memory busy, in percent, that a spin or a transfer over PCIe shows.
	QuietMemory = 1
	// Traffic is the memory busy, in percent, from which a GPU plainly moves data.
	Traffic = 10
	// stillSMs is the most SM activity, in percent, that a spin shows. It runs on a few SMs.
	stillSMs = 20

	// CoolPower is the most of its power limit that a spinning GPU draws. Work that stays
	// in the cache moves no data either, but is hotter.
	CoolPower = 0.55
	// LowPower is the share of a GPU's working power under which power alone suggests a spin.
	LowPower = 0.4
	// nearPower times the power of a peer is about as much: a spin adds little to idle power.
	nearPower = 1.35
	// flatPower is the most by which power changes in a second of spinning, which does one thing only.
	flatPower = 0.03
	// SensorSeconds is the furthest that a sensor looks back.
	SensorSeconds = 1
	// SparseSeconds between samples miss most of what happens: twice a sensor's window, and some jitter.
	SparseSeconds = 2.5 * SensorSeconds

	// heldGiB is the least memory that a job holds, since its context takes that much.
	heldGiB = 0.25
	// Alike is the share by which the ranks of one job may differ in memory and in traffic.
	Alike = 0.25
	// LoadApart is the points of load by which ranks that do the same work never differ by chance.
	LoadApart = 25
	// LowLoad is the load, in percent, under which a GPU is idle for a large part of each step.
	// A desktop never shows so much for long.
	LowLoad = 60
	// DipTo is the load that a dip falls below, from LowLoad or more.
	DipTo = LowLoad / 2
)

// What a stretch of time shows.
const (
	// pauseSeconds of idleness are a pause, and less is part of a step. The samples at the
	// ends of a pause of 10 s see some work, so it shows as 9.
	pauseSeconds = 8.9
	// LongSeconds is more than a checkpoint, a validation or the loading of a model usually takes.
	LongSeconds = 60
	// SettledSeconds of activity are more than a warm-up or a test of the GPU takes.
	SettledSeconds = 20
	// Sigmas is how many standard errors a difference must have to be more than noise.
	Sigmas = 3
	// falsePauses is how many pauses chance may give a GPU, where samples are sparse.
	falsePauses = 0.01
)
