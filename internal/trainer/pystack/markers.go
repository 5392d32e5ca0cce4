package pystack

import (
	"path"
	"strings"

	"github.com/gpuboard/gpuboard/internal/frame"
)

// A Marker is a function of a library that tells what a thread is doing.
type Marker struct {
	File      string // from the top of its package
	Functions string // names or patterns, between spaces
	Phase     string
	Wait      frame.Wait
	// Op is Launch or Update for what queues kernels, and Host for what runs other code within
	// that. Any other is how the function waits, if its thread stands still.
	Op   frame.Op
	Role Role
}

const (
	data       = frame.PhaseData
	checkpoint = frame.PhaseCheckpoint
	validation = frame.PhaseValidation
	compile    = frame.PhaseCompile
	collective = frame.PhaseCollective

	anyFunction = "[^<]*" // but not "<module>", which runs when the file is imported
)

// Markers is the table of markers. The outermost phase on a stack wins, so a
// loader inside a validation is validation. The innermost marker tells what the
// thread waits for. A test checks the rows against the packages that it has.
var Markers = []Marker{
	{File: "torch/utils/data/dataloader.py", Functions: "__iter__ __next__", Phase: data},
	{File: "torch/utils/data/dataloader.py", Functions: "_try_get_data", Phase: data, Wait: frame.ForWorkers},
	{File: "torch/utils/data/dataloader.py", Functions: "_shutdown_workers", Phase: data},
	{File: "torch/utils/data/_utils/fetch.py", Functions: "fetch", Phase: data, Op: frame.Host},
	{File: "lightning/pytorch/loops/fetchers.py", Functions: "__iter__ __next__", Phase: data},
	{File: "lightning/pytorch/strategies/strategy.py", Functions: "batch_to_device", Phase: data},
	{File: "lightning/fabric/wrappers.py", Functions: "__iter__", Phase: data},
	{File: "transformers/trainer.py", Functions: "get_batch_samples", Phase: data},
	{File: "accelerate/data_loader.py", Functions: "__iter__", Phase: data},
	{File: "keras/src/trainers/epoch_iterator.py", Functions: "__next__", Phase: data},
	{File: "keras/src/backend/*/trainer.py", Functions: "__next__", Phase: data},
	{File: "deepspeed/runtime/dataloader.py", Functions: "__next__", Phase: data},
	{File: "deepspeed/runtime/pipe/engine.py", Functions: "_next_batch", Phase: data},

	{File: "torch/serialization.py", Functions: "save load", Phase: checkpoint},
	{File: "torch/distributed/checkpoint/state_dict_saver.py", Functions: "save async_save", Phase: checkpoint},
	{File: "torch/distributed/checkpoint/state_dict_loader.py", Functions: "load", Phase: checkpoint},
	{File: "torch/distributed/checkpoint/state_dict.py", Functions: "get_*state_dict set_*state_dict", Phase: checkpoint},
	{File: "safetensors/torch.py", Functions: "save_file load_file save_model load_model", Phase: checkpoint},
	{File: "lightning/pytorch/trainer/trainer.py", Functions: "save_checkpoint", Phase: checkpoint},
	{File: "lightning/pytorch/callbacks/model_checkpoint.py", Functions: "_save_checkpoint", Phase: checkpoint},
	{File: "lightning/fabric/fabric.py", Functions: "save load", Phase: checkpoint},
	{File: "transformers/trainer.py", Functions: "_save_checkpoint save_model _load_from_checkpoint _load_best_model _load_optimizer_and_scheduler", Phase: checkpoint},
	{File: "transformers/modeling_utils.py", Functions: "save_pretrained from_pretrained", Phase: checkpoint},
	{File: "accelerate/accelerator.py", Functions: "save save_state load_state save_model get_state_dict", Phase: checkpoint},
	{File: "keras/src/callbacks/model_checkpoint.py", Functions: "_save_model", Phase: checkpoint},
	{File: "keras/src/saving/saving_api.py", Functions: "save_model save_weights", Phase: checkpoint},
	{File: "deepspeed/runtime/engine.py", Functions: "save_checkpoint load_checkpoint save_16bit_model", Phase: checkpoint},

	{File: "lightning/pytorch/loops/evaluation_loop.py", Functions: "run", Phase: validation},
	{File: "lightning/pytorch/trainer/trainer.py", Functions: "_run_sanity_check", Phase: validation},
	{File: "transformers/trainer.py", Functions: "evaluate predict evaluation_loop", Phase: validation},
	{File: "keras/src/backend/*/trainer.py", Functions: "evaluate", Phase: validation},
	{File: "deepspeed/runtime/pipe/engine.py", Functions: "eval_batch", Phase: validation},

	// Other files of _dynamo are on the stack whenever compiled code runs.
	{File: "torch/_dynamo/convert_frame.py", Functions: anyFunction, Phase: compile},
	{File: "torch/_inductor/compile_fx.py", Functions: "compile_fx compile_fx_inner", Phase: compile},
	{File: "torch/_inductor/runtime/triton_heuristics.py", Functions: "autotune_to_one_config", Phase: compile},
	{File: "torch/utils/cpp_extension.py", Functions: "_jit_compile", Phase: compile},
	{File: "jax/_src/compiler.py", Functions: "compile_or_get_cached backend_compile*", Phase: compile},
	{File: "jax/_src/interpreters/*.py", Functions: "trace_to_jaxpr* lower_jaxpr_to_module", Phase: compile},
	{File: "deepspeed/ops/op_builder/builder.py", Functions: "jit_load", Phase: compile},

	{
		File:      "torch/distributed/distributed_c10d.py",
		Functions: "init_process_group new_group *barrier all_* broadcast* gather* reduce* scatter* send* recv*",
		Phase:     collective, Wait: frame.ForPeers,
	},
	{File: "accelerate/accelerator.py", Functions: "wait_for_everyone gather gather_for_metrics reduce", Phase: collective, Wait: frame.ForPeers},
	{File: "jax/experimental/multihost_utils.py", Functions: "sync_global_devices process_allgather broadcast_one_to_all", Phase: collective, Wait: frame.ForPeers},
	{File: "deepspeed/comm/comm.py", Functions: "*barrier all_* broadcast* reduce*", Phase: collective, Wait: frame.ForPeers},
	{File: "deepspeed/runtime/engine.py", Functions: "allreduce_gradients", Phase: collective, Wait: frame.ForPeers},
	{File: "torch/nn/parallel/distributed.py", Functions: "_sync_buffers", Phase: collective, Wait: frame.ForPeers},

	{File: "<frozen importlib._bootstrap>", Functions: "_find_and_load", Phase: frame.PhaseImport},

	{File: "torch/nn/modules/*.py", Functions: "_call_impl forward", Op: frame.Launch},
	{File: "torch/nn/functional.py", Functions: anyFunction, Op: frame.Launch},
	{File: "torch/nn/utils/clip_grad.py", Functions: "clip_grad_*", Op: frame.Update},
	{File: "torch/_dynamo/eval_frame.py", Functions: "_fn compile_wrapper", Op: frame.Launch},
	{File: "torch/autograd/__init__.py", Functions: "backward grad", Wait: frame.ForGPU, Op: frame.Launch},
	{File: "torch/optim/lr_scheduler.py", Functions: "step", Op: frame.Host},
	{File: "torch/optim/optimizer.py", Functions: "wrapper", Op: frame.Update},
	{File: "torch/optim/*.py", Functions: "step", Op: frame.Update},
	{File: "deepspeed/runtime/engine.py", Functions: "_take_model_step", Op: frame.Update},
	// Lightning runs the user's whole step inside the optimizer's, and inside DDP's forward.
	{File: "lightning/pytorch/loops/optimization/automatic.py", Functions: "closure", Op: frame.Host},
	{File: "lightning/pytorch/strategies/strategy.py", Functions: "wrapped_forward", Op: frame.Host},

	{File: "torch/cuda/__init__.py", Functions: "synchronize", Op: frame.Sync},
	{File: "torch/cuda/streams.py", Functions: "synchronize", Op: frame.Sync},
	{File: "torch/cuda/memory.py", Functions: "empty_cache", Op: frame.Select},
	{File: "torch/accelerator/__init__.py", Functions: "synchronize", Op: frame.Sync},
	{File: "torch/amp/grad_scaler.py", Functions: "_maybe_opt_step", Op: frame.Sync},
	{File: "torch/_tensor_str.py", Functions: "_str", Op: frame.Sync},
	{File: "jax/_src/api.py", Functions: "block_until_ready", Op: frame.Sync},
	{File: "jax/_src/api.py", Functions: "device_get", Op: frame.Copy},
	{File: "jax/_src/array.py", Functions: "_value", Op: frame.Copy},

	{File: "threading.py", Functions: "join _shutdown", Wait: frame.ForThread},
	{File: "concurrent/futures/_base.py", Functions: "result wait as_completed", Wait: frame.ForThread},
	{File: "ray/_private/worker.py", Functions: "get wait", Wait: frame.ForRemote},
	{File: "subprocess.py", Functions: "wait communicate", Wait: frame.ForChild},
	{File: "multiprocessing/process.py", Functions: "join", Wait: frame.ForChild},

	{File: "pdb.py", Functions: "interaction", Wait: frame.AtPrompt},
	{File: "code.py", Functions: "raw_input", Wait: frame.AtPrompt},
	{File: "_pyrepl/readline.py", Functions: "multiline_input", Wait: frame.AtPrompt},
	{File: "IPython/terminal/interactiveshell.py", Functions: "prompt_for_code", Wait: frame.AtPrompt},
	{File: "debugpy/_vendored/pydevd/pydevd.py", Functions: "do_wait_suspend", Wait: frame.AtPrompt},
	{File: "ipykernel/kernelapp.py", Functions: "start", Wait: frame.BetweenCells},
	{File: "IPython/core/interactiveshell.py", Functions: "run_cell_async"}, // inside the row above, and no wait

	{File: "torch/utils/data/_utils/worker.py", Functions: "_worker_loop", Role: Worker},
	{File: "torch/distributed/run.py", Functions: "run", Role: Launcher},
	{File: "torch/distributed/launcher/api.py", Functions: "launch_agent", Role: Launcher},
	{File: "torch/multiprocessing/spawn.py", Functions: "start_processes", Role: Launcher},
	{File: "accelerate/commands/launch.py", Functions: "launch_command", Role: Launcher},
	{File: "deepspeed/launcher/*.py", Functions: "main", Role: Launcher},
	{File: "jupyter_server/serverapp.py", Functions: "start", Role: Launcher},
	{File: "multiprocessing/resource_tracker.py", Functions: "main", Role: Helper},
	{File: "multiprocessing/forkserver.py", Functions: "main", Role: Helper},
	{File: "torch/_inductor/compile_worker/__main__.py", Functions: "main", Role: Helper},
	{File: "tensorboard/main.py", Functions: "run_main", Role: Helper},
}

// markedPackages holds the packages that have markers. They are libraries even
// where they are checked out and not installed.
var markedPackages = func() map[string]bool {
	tops := map[string]bool{"pytorch_lightning": true}
	for _, m := range Markers {
		tops[topOf(m.File)] = true
	}
	return tops
}()

// loopPackages holds the frameworks whose own code is the training loop.
var loopPackages = map[string]bool{"lightning": true, "pytorch_lightning": true, "transformers": true, "keras": true, "deepspeed": true}

// markerOf returns the row for a function, or nil.
func markerOf(module, function string) *Marker {
	if rest, ok := strings.CutPrefix(module, "pytorch_lightning/"); ok {
		module = "lightning/pytorch/" + rest // the same files, under their older name
	}
	if !markedPackages[topOf(module)] {
		return nil
	}
	for i, m := range Markers {
		if ok, _ := path.Match(m.File, module); !ok {
			continue
		}
		for pattern := range strings.FieldsSeq(m.Functions) {
			if ok, _ := path.Match(pattern, function); ok {
				return &Markers[i]
			}
		}
	}
	return nil
}
