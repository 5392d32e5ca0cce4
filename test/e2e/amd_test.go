//go:build linux && e2e

package e2e

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/amdtree"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

// A gpuState is what a GPU shows for a while, and the part of the budget that this is.
type gpuState struct {
	part  string
	load  int
	watts float64
}

// An amdNode is a machine whose GPUs follow a script.
type amdNode struct {
	name   string
	model  amdtree.Model
	script [][]gpuState // for each GPU, its state in each phase

	tree   *amdtree.Tree
	record *exec.Cmd
}

// amdPhases are start-up, training, a checkpoint, more training, and the tail.
var amdPhases = []time.Duration{5 * time.Second, 22 * time.Second, 12 * time.Second, 5 * time.Second, 5 * time.Second}

func amdNodes() []*amdNode {
	// A GPU draws idleW whenever it does not work, and shows idleLoad unless it spins.
	script := func(checkpoint string, idleLoad int, idleW, workingW float64) []gpuState {
		working, between := gpuState{"working", 80, workingW}, gpuState{checkpoint, idleLoad, idleW}
		if checkpoint == "waiting" {
			between.load = 100
		}
		return []gpuState{{"startup", idleLoad, idleW}, working, between, working, {"tail", idleLoad, idleW}}
	}
	return []*amdNode{
		{name: "mi300x", model: amdtree.MI300X, script: [][]gpuState{script("paused", 0, 140, 600), script("waiting", 0, 140, 600)}},
		// The first die of each package has the power of both.
		{name: "mi250x", model: amdtree.MI250X, script: [][]gpuState{
			script("paused", 0, 150, 500), script("waiting", 0, 0, 0), script("waiting", 0, 150, 500), script("waiting", 0, 0, 0),
		}},
		// Its load sticks at 100% while it is idle.
		{name: "radeon", model: amdtree.RX7900, script: [][]gpuState{script("paused", 100, 40, 330)}},
	}
}

func (n *amdNode) show(phase int) {
	for i, card := range n.tree.Cards {
		s := n.script[i][phase]
		card.Show(s.load, s.watts, 20)
		card.Set("mem_busy_percent", map[string]int{"working": 40}[s.part])
	}
}

// budget returns each part in percent, given how long each phase took.
func (n *amdNode) budget(took []float64) map[string]float64 {
	parts, total := map[string]float64{}, 0.0
	for _, states := range n.script {
		for phase, s := range states {
			share := 1.0
			if s.part == "working" {
				share = float64(s.load) / 100
			}
			parts[s.part] += share * took[phase]
			parts["gaps"] += (1 - share) * took[phase]
			total += took[phase]
		}
	}
	for part := range parts {
		parts[part] *= 100 / total
	}
	return parts
}

func TestTheBudgetOfAMDCards(t *testing.T) {
	const slack = 4 // percent of the run, which is two seconds
	eachLoader(t, func(b *board) {
		nodes := amdNodes()
		for _, n := range nodes {
			n.tree = amdtree.New(b.Path(n.name))
			for i := range n.script {
				n.tree.Add(n.model, 1+i)
			}
			n.show(0)
			n.record = b.start("env", n.tree.Env(), gpuboard, "record", "--logdir=logs", "--interval=250ms", "--name="+n.name)
		}
		for _, n := range nodes {
			b.until("a sample", func() bool { return logtest.Read(b.Path("logs/gpu/"+n.name)).Last("GPU_0/load") >= 0 })
		}
		var took []float64 // by the clock, since a loaded machine lets a phase run long
		for phase, length := range amdPhases {
			began := time.Now()
			for _, n := range nodes {
				n.show(phase)
			}
			time.Sleep(length)
			took = append(took, time.Since(began).Seconds())
		}
		for _, n := range nodes {
			must(b, n.record.Process.Signal(syscall.SIGTERM))
		}

		for _, n := range nodes {
			must(b, n.record.Wait())
			run := "gpu/" + n.name
			b.showsAll(run)
			report, want := b.get("plugin/text/text", run, "gpuboard/report"), n.budget(took)
			for part := range strings.FieldsSeq("working gaps waiting paused startup tail unused unknown") {
				var got float64 // A part that has no row is 0.
				if rows := regexp.MustCompile(`<td>`+part+`</td>\\n<td>(\d+)%`).FindAllStringSubmatch(report, -1); rows != nil {
					_, _ = fmt.Sscan(rows[len(rows)-1][1], &got)
				}
				if math.Abs(got-want[part]) > slack {
					b.Errorf("%s: %s is %.0f%%, want %.0f%%", run, part, got, want[part])
				}
			}
			// The chart must fall from the working load to 0 for the checkpoint, though the load does not.
			_, working := b.scalars(run, "GPU/working_percent")
			levels := slices.Compact(slices.DeleteFunc(working, func(v float64) bool { return v != 0 && v != 80 }))
			logtest.Equal(b, run+": the levels of working_percent", levels, []float64{0, 80, 0, 80, 0})
		}
	}, "* gpus 0")
}
