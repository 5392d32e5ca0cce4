package pystack

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gpuboard/gpuboard/internal/frame"
)

const (
	stdlib = "/home/ada/env/lib/python3.12/"
	site   = stdlib + "site-packages/"
)

// stackOf takes "file function" for each call, the outermost first.
func stackOf(lines ...string) []*call {
	w := workspace{root: "/nonexistent", cwd: "/work", home: "/home/ada"}
	var calls []*call
	for _, line := range slices.Backward(lines) {
		i := strings.LastIndexByte(line, ' ')
		calls = append(calls, newCall(new(w.file(line[:i])), 1, line[i+1:]))
	}
	return calls
}

func TestPlaces(t *testing.T) {
	const (
		main     = "/work/train.py main"
		next     = site + "torch/utils/data/dataloader.py __next__"
		imports  = "<frozen importlib._bootstrap> _find_and_load"
		kernel   = site + "ipykernel/kernelapp.py start"
		barrier  = site + "torch/distributed/distributed_c10d.py barrier"
		backward = site + "torch/autograd/__init__.py backward"
	)
	for name, c := range map[string]struct {
		stack []string
		want  string // phase, file, function, library function, wait
	}{
		"the user's own code":     {[]string{main, "/work/lib/aug.py blur"}, "other lib/aug.py blur  nothing"},
		"an unmarked library":     {[]string{main, site + "numpy/a.py svd", site + "numpy/b.py _f"}, "other train.py main svd nothing"},
		"a dataset in the loop":   {[]string{main, next, "/work/data.py __getitem__"}, "data data.py __getitem__  nothing"},
		"a dataset that loads":    {[]string{main, next, site + "torch/serialization.py load"}, "data train.py main load nothing"},
		"waiting for workers":     {[]string{main, next, site + "torch/utils/data/dataloader.py _try_get_data", stdlib + "queue.py get"}, "data train.py main _try_get_data workers"},
		"a loader in validation":  {[]string{main, site + "pytorch_lightning/loops/evaluation_loop.py run", next}, "validation train.py main __next__ nothing"},
		"a peer in a checkpoint":  {[]string{main, site + "lightning/pytorch/trainer/trainer.py save_checkpoint", barrier}, "checkpoint train.py main barrier peers"},
		"a collective":            {[]string{main, site + "torch/distributed/distributed_c10d.py all_reduce"}, "collective train.py main all_reduce peers"},
		"asking for the rank":     {[]string{main, site + "torch/distributed/distributed_c10d.py get_rank"}, "other train.py main get_rank nothing"},
		"backward":                {[]string{main, backward, site + "torch/autograd/graph.py _run"}, "other train.py main backward gpu"},
		"a hook inside backward":  {[]string{main, backward, "/work/hook.py clip"}, "other hook.py clip  nothing"},
		"compiling, with imports": {[]string{main, site + "torch/_dynamo/convert_frame.py _compile", imports}, "compile train.py main _find_and_load nothing"},
		"importing the compiler":  {[]string{main, imports, site + "torch/_dynamo/convert_frame.py <module>"}, "import train.py main _find_and_load nothing"},
		"compiled code":           {[]string{main, site + "torch/_dynamo/eval_frame.py _fn", "/tmp/torchinductor_ada/ab/c.py call"}, "other train.py main _fn nothing"},
		"training in an import":   {[]string{"/work/go.py <module>", imports, main, next}, "data train.py main __next__ nothing"},
		"a debugger":              {[]string{main, stdlib + "bdb.py trace_dispatch", stdlib + "pdb.py interaction", stdlib + "cmd.py cmdloop"}, "other train.py main interaction prompt"},
		"a file named like one":   {[]string{main, "/work/code.py raw_input"}, "other code.py raw_input  nothing"},
		"a kernel between cells":  {[]string{kernel, stdlib + "selectors.py select"}, "other   start cell"},
		"a kernel in a cell":      {[]string{kernel, site + "IPython/core/interactiveshell.py run_cell_async", "/tmp/ipykernel_7/12.py <module>"}, "other <cell 12> <module>  nothing"},
		"an installed trainer":    {[]string{"/home/ada/env/bin/tune <module>", site + "tune/cli.py main", site + "tune/loop.py fit", next}, "data tune/loop.py fit __next__ nothing"},
		"python -c":               {[]string{"<string> <module>", "<string> f"}, "other <string> f  nothing"},
	} {
		p := describe(stackOf(c.stack...), nil).Place
		if got := strings.Join([]string{p.Phase, p.File, p.Function, p.In, p.Wait.String()}, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnIdleWorkerIsInNoPhase(t *testing.T) {
	const loop = site + "torch/utils/data/_utils/worker.py _worker_loop"
	idle := describe(stackOf(loop, stdlib+"multiprocessing/queues.py get"), nil)
	busy := describe(stackOf(loop, site+"torch/utils/data/_utils/fetch.py fetch", site+"torchvision/folder.py load", site+"PIL/Image.py open"), nil)
	if idle.Role != Worker || idle.Place.Phase != frame.PhaseOther || busy.Place.Phase != data || busy.Place.File != "torchvision/folder.py" {
		t.Errorf("got %+v and %+v", idle, busy)
	}
}

func TestPathsNameNoHomeDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the paths are those of Linux")
	}
	root := t.TempDir()
	for _, dir := range []string{"home/ada", "home/ada/src/net", "home/ada/src/net/ops", "home/ada/git/transformers", "users/bo"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, dir, "__init__.py"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		cwd, name, want string
		origin          origin
	}{
		{"/users/bo/exp", "/users/bo/exp/a/train.py", "a/train.py", fromUser},
		{"/users/bo/exp", "./a/../train.py", "train.py", fromUser},
		{"/users/bo/exp", "/users/bo/exp2/train.py", "train.py", fromUser},
		{"/users/bo/exp", "../../bo/train.py", "train.py", fromUser},
		{"/users/bo", "/users/bo/exp/train.py", "exp/train.py", fromUser},
		{"/users", "/users/bo/exp/train.py", "train.py", fromUser},
		{"/", "/users/bo/exp/train.py", "train.py", fromUser},
		{"", "/users/bo/exp/train.py", "train.py", fromUser},
		{"/home", "/home/ada/train.py", "train.py", fromUser},
		{"/work", "/home/ada/src/net/ops/conv.py", "net/ops/conv.py", fromUser},
		{"/work", "/home/ada/git/transformers/trainer.py", "transformers/trainer.py", fromPackage},
		{"/work", "/work/.venv/lib/python3.12/site-packages/torch/nn.py", "torch/nn.py", fromPackage},
		{"/work", "/usr/lib/python3/dist-packages/yaml/a.py", "yaml/a.py", fromPackage},
		{"/work", "/home/ada/.local/share/uv/python/cpython-3.14/lib/python3.14t/json/a.py", "json/a.py", fromPython},
		{"/tmp", "/tmp/torchinductor_ada/ab/c.py", "c.py", fromGenerator},
		{"/work", "<eval_with_key>.0 from /home/ada/x.py:3 in f", "<eval_with_key>", fromGenerator},
		{"/work", "<made by /home/ada/x.py>", "<x.py>", fromGenerator},
		{"/work", "<stdin>", "<stdin>", fromUser},
	} {
		if f := (workspace{root: root, cwd: c.cwd, home: "/users/bo"}).file(c.name); f.name != c.want || f.origin != c.origin {
			t.Errorf("%s from %s: got %q of origin %d, want %q of %d", c.name, c.cwd, f.name, f.origin, c.want, c.origin)
		}
	}
}
