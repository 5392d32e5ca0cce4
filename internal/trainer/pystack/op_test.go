package pystack

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/frame"
	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

const (
	inMain      = "/work/train.py main"
	inModule    = site + "torch/nn/modules/module.py _call_impl"
	inBackward  = site + "torch/autograd/__init__.py backward"
	inOptimizer = site + "torch/optim/optimizer.py wrapper"
	inLoader    = site + "torch/utils/data/dataloader.py __next__"
	inFit       = site + "lightning/pytorch/loops/fit_loop.py advance"
	inClosure   = site + "lightning/pytorch/loops/optimization/automatic.py closure"
)

func TestWhatLaunches(t *testing.T) {
	for name, c := range map[string]struct {
		stack []string
		want  frame.Op
	}{
		"plain code":               {[]string{inMain, site + "numpy/a.py svd"}, frame.Host},
		"the user's model":         {[]string{inMain, inModule, "/work/net.py forward"}, frame.Launch},
		"backward":                 {[]string{inMain, inBackward}, frame.Launch},
		"an optimizer":             {[]string{inMain, inOptimizer, site + "torch/optim/adam.py step"}, frame.Update},
		"a transform in a loader":  {[]string{inMain, inLoader, inModule}, frame.Host},
		"a model's state":          {[]string{inMain, site + "torch/nn/modules/module.py state_dict"}, frame.Host},
		"Lightning's step":         {[]string{inMain, inOptimizer, inClosure, "/work/train.py training_step"}, frame.Host},
		"a model in Lightning's":   {[]string{inMain, inOptimizer, inClosure, "/work/train.py training_step", inModule}, frame.Launch},
		"compiling within a model": {[]string{inMain, inModule, site + "torch/_dynamo/convert_frame.py _compile"}, frame.Host},
	} {
		logtest.Equal(t, name, describe(stackOf(c.stack...), nil).Op, c.want)
	}
}

func TestOnlyAThreadThatStandsWaits(t *testing.T) {
	for wait, want := range map[frame.Op]string{ // moving, and then standing
		frame.Host:      "launch nothing, launch nothing",
		frame.BriefSync: "brief sync nothing, sync gpu",
		frame.Sync:      "launch nothing, sync gpu",
		frame.Copy:      "launch nothing, copy gpu",
		frame.Select:    "launch nothing, select nothing",
	} {
		var got []string
		for _, stands := range []bool{false, true} {
			s := Stack{Op: frame.Launch}
			s.applyWait(wait, stands)
			got = append(got, fmt.Sprint(s.Op, " ", s.Place.Wait))
		}
		logtest.Equal(t, wait.String(), strings.Join(got, ", "), want)
	}
}

func TestTheThreadThatLearnsGetsMostVotes(t *testing.T) {
	vote := func(wait frame.Op, lines ...string) float64 {
		calls := stackOf(lines...)
		return voteFor(calls, describe(calls, nil).Op, wait)
	}
	logtest.Equal(t, "votes", []float64{
		vote(frame.Host, inMain, inBackward), vote(frame.Host, inMain, inModule), vote(frame.BriefSync, inMain),
		vote(frame.Sync, inMain), vote(frame.Host, inMain, inLoader, inModule),
	}, []float64{learnsVote, launchesVote, waitsVote, 0, 0})
}

func TestAnInstalledTrainerIsTheUsers(t *testing.T) {
	const click, trainer, timm, scaler = site + "click/core.py invoke", site + "tune/loop.py fit", site + "timm/vit.py forward", site + "timm/scaler.py step"
	for name, c := range map[string]struct {
		stacks [][]string
		want   []string
	}{
		"under a launcher":       {[][]string{{inMain, click, trainer, inModule, timm}, {inMain, click, trainer, inBackward}}, []string{"tune"}},
		"around a framework":     {[][]string{{inMain, trainer, inFit, inBackward}}, []string{"tune"}},
		"the user's own loop":    {[][]string{{inMain, click, inMain, inBackward}}, nil},
		"a library of models":    {[][]string{{inMain, inModule, timm, inModule}}, nil},
		"a helper for backward":  {[][]string{{inMain, inModule}, {inMain, scaler, inBackward}}, nil},
		"a library that is slow": {[][]string{{inMain, site + "gym/env.py step"}}, nil},
	} {
		var p packageTracker
		for range 100 {
			for _, stack := range c.stacks {
				calls := stackOf(stack...)
				p.observe(calls, describe(calls, nil).Op)
			}
		}
		logtest.Equal(t, name, p.userPackages(), c.want)
	}
	logtest.Equal(t, "its line", describe(stackOf(inMain, click, trainer, site+"gym/env.py step"), []string{"tune"}).Place.File, "tune/loop.py")
}

func TestAPathKeepsTheUsersCallsAndTheFrameworksLoop(t *testing.T) {
	for want, stack := range map[string][]string{
		"main (svd)":                              {"<frozen runpy> _run_code", inMain, site + "numpy/a.py svd", site + "numpy/b.py inner"},
		"main (_call_impl)":                       {inMain, inModule, site + "transformers/llama.py forward", inModule},
		"main (_call_impl) forward (_call_impl)":  {inMain, inModule, "/work/net.py forward", inModule, inModule},
		"main (advance) (__next__)":               {inMain, inFit, inLoader, stdlib + "queue.py get"},
		"main (advance) (wrapper) (closure) step": {inMain, inFit, inOptimizer, site + "torch/optim/sgd.py helper", inClosure, "/work/net.py step"},
	} {
		var got []string
		for _, c := range pathOf(stackOf(stack...), nil, frame.Host).Calls() {
			if c.Library {
				c.Function = "(" + c.Function + ")"
			}
			got = append(got, c.Function)
		}
		logtest.Equal(t, "the path", strings.Join(got, " "), want)
	}
}
