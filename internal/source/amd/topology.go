package amd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A node is a GPU as KFD, the driver's compute side, shows it to ROCm: a card,
// a die of an MI250, or a partition of an MI300.
type node struct {
	number       int    // ROCm counts in this order
	busID        string // a partition has its number in place of the function
	gpuID        string // the key in the files of a process
	model        string // the PCI device id, in hex
	renderMinor  int
	uniqueID     uint64
	target       int // 90010 for gfx90a
	computeUnits int
	dies         int     // for compute
	memory       float64 // in bytes; 0 if unknown
}

var (
	errForbidden = errors.New("the device cgroup forbids them")
	errNoNode    = errors.New("KFD lists no GPU")
)

// nodes returns the GPUs that KFD shows, and whether it withholds any.
func (m Machine) nodes() (nodes []node, forbidden bool) {
	for _, dir := range list(m.kfd("topology/nodes"), "") {
		data, err := os.ReadFile(filepath.Join(dir, "properties"))
		forbidden = forbidden || errors.Is(err, fs.ErrPermission)
		if n, isGPU := parseNode(string(data)); isGPU {
			n.number, _ = strconv.Atoi(filepath.Base(dir))
			n.gpuID = readText(dir, "gpu_id")
			n.memory, _ = strconv.ParseFloat(field(readText(dir, "mem_banks/0/properties"), "size_in_bytes "), 64)
			nodes = append(nodes, n)
		}
	}
	return nodes, forbidden
}

func parseNode(properties string) (n node, isGPU bool) {
	property := func(name string) uint64 {
		value, _ := strconv.ParseUint(field(properties, name+" "), 10, 64)
		return value
	}
	location := property("location_id")
	n = node{
		busID:       fmt.Sprintf("%04x:%02x:%02x.%d", property("domain"), location>>8&0xff, location>>3&0x1f, location&7),
		model:       fmt.Sprintf("%04x", property("device_id")),
		renderMinor: int(property("drm_render_minor")),
		uniqueID:    property("unique_id"),
		dies:        int(property("num_xcc")),
		target:      int(property("gfx_target_version")),
	}
	if perUnit := property("simd_per_cu"); perUnit > 0 {
		n.computeUnits = int(property("simd_count") / perUnit)
	}
	return n, property("simd_count") > 0
}

// architecture returns the name under which ROCm compiles for the node.
func (n node) architecture() string {
	if n.target == 0 {
		return ""
	}
	return fmt.Sprintf("gfx%d%x%x", n.target/10000, n.target/100%100, n.target%100)
}

// loadSticks reports whether the firmware can show 100% for as long as a HIP
// process is there, idle or not.
func (n node) loadSticks() bool {
	generation := n.target / 10000
	return generation == 11 || generation == 12 || n.architecture() == "gfx906"
}

// A drmCard is a PCI device that amdgpu drives.
type drmCard struct {
	dir   string // holds the sensors; empty if sysfs does not show the card
	busID string
	model string // the PCI device id, in hex
}

// drmCards returns the cards in the order of their addresses. It leaves out
// connectors, and the platform devices that stand for further partitions.
func (m Machine) drmCards() (cards []drmCard) {
	for _, dir := range list(filepath.Join(m.Sys, "class/drm"), "card") {
		dir = filepath.Join(dir, "device")
		uevent := readText(dir, "uevent")
		card := drmCard{dir: dir, busID: field(uevent, "PCI_SLOT_NAME=")}
		_, card.model, _ = strings.Cut(strings.ToLower(field(uevent, "PCI_ID=")), ":")
		if field(uevent, "DRIVER=") == "amdgpu" && card.busID != "" {
			cards = append(cards, card)
		}
	}
	slices.SortFunc(cards, func(a, b drmCard) int { return compareBusIDs(a.busID, b.busID) })
	return cards
}

// compareBusIDs allows for a domain of more than four digits.
func compareBusIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// A placement is a usable GPU with its numbers and its card.
type placement struct {
	node
	card           drmCard
	index, ordinal int    // as rocm-smi and as ROCm count
	board          string // the address of its card, or of its package's first die
	onBoard        string // its number there; empty if it has the board to itself
	partition      int    // or whole
}

const whole = -1

// discover returns the GPUs that this process may use, in the order of their
// indices. If there are none, it returns what stood in the way.
func (m Machine) discover() ([]placement, error) {
	cards := m.drmCards()
	nodes, forbidden := m.nodes()
	switch {
	case len(nodes) > 0:
	case forbidden:
		return nil, errForbidden
	case len(cards) == 0:
		return nil, errNoDriver
	case exists(m.kfd("topology/nodes")):
		return nil, errNoNode
	default: // Without a topology, each card stands for itself.
		for i, card := range cards {
			nodes = append(nodes, node{number: i, busID: card.busID, model: card.model})
		}
	}
	if err := m.device("kfd"); err != nil {
		return nil, obstacle(err)
	}

	// rocm-smi counts every node that KFD shows. ROCm also needs its render node.
	slices.SortStableFunc(nodes, func(a, b node) int { return cmp.Or(compareBusIDs(a.busID, b.busID), a.number-b.number) })
	var usable []placement
	var refusal error
	for index, n := range nodes {
		if n.renderMinor > 0 {
			if err := m.device(renderNode(n.renderMinor)); err != nil {
				refusal = obstacle(err)
				continue
			}
		}
		usable = append(usable, place(n, index, nodes, cards))
	}
	if len(usable) == 0 {
		return nil, refusal
	}
	for i := range usable {
		for _, other := range usable {
			if other.number < usable[i].number {
				usable[i].ordinal++
			}
		}
	}
	return usable, nil
}

func renderNode(minor int) string { return "dri/renderD" + strconv.Itoa(minor) }

// obstacle tells a cgroup's refusal, EPERM, from that of a file's mode, EACCES.
func obstacle(err error) error {
	if errors.Is(err, syscall.EPERM) {
		return fmt.Errorf("%w: %w", errForbidden, err)
	}
	return err
}

// place finds a node's card, and its place on that.
func place(n node, index int, nodes []node, cards []drmCard) placement {
	p := placement{node: n, index: index, partition: whole}
	cardAt := func(busID string) int {
		return slices.IndexFunc(cards, func(c drmCard) bool { return c.busID == busID })
	}
	// A virtual function is a card of its own, whatever the last digit of its address.
	slot, function, _ := strings.Cut(n.busID, ".")
	p.card = drmCard{busID: slot + ".0", model: n.model}
	if i := max(cardAt(n.busID), cardAt(p.card.busID)); i >= 0 {
		p.card = cards[i]
		p.board, p.onBoard = packageOf(cards, i)
	}
	p.board = cmp.Or(p.board, p.card.busID)
	isSibling := func(other node) bool {
		return other.number != n.number && strings.HasPrefix(other.busID, slot) && (other.busID == p.card.busID || cardAt(other.busID) < 0)
	}
	// A container may see one partition alone, so the mode that the card reports counts too.
	mode := ""
	if p.card.dir != "" {
		mode = readText(p.card.dir, "current_compute_partition")
	}
	if n.busID != p.card.busID || slices.ContainsFunc(nodes, isSibling) || slices.Contains(splitModes, mode) {
		p.onBoard = function
		p.partition, _ = strconv.Atoi(function)
	}
	return p
}

// splitModes are the modes of an MI300 that has more than one partition.
var splitModes = []string{"DPX", "TPX", "QPX", "CPX"}

// twoDieModels are the PCI device ids of the MI250X and the MI250.
var twoDieModels = []string{"7408", "740c"}

// packageOf returns the address of the first die in the package of cards[i], and
// which die that card is. Both are empty for a model with one die. The dies of a
// package are neighbours by address.
func packageOf(cards []drmCard, i int) (first, die string) {
	if !slices.Contains(twoDieModels, cards[i].model) {
		return "", ""
	}
	if i > 0 {
		if before, die := packageOf(cards, i-1); die == "0" {
			return before, "1"
		}
	}
	return cards[i].busID, "0"
}
