package wandb

import (
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/wandbtest"
)

// BenchmarkImport imports a run of two hours on four GPUs.
func BenchmarkImport(b *testing.B) {
	r := tenMinutes("a", 0, training, training, training, training)
	r.Samples = int(2 * time.Hour / wandbtest.Interval)
	path, err := r.Write(b.TempDir())
	logtest.Must(b, err)
	for b.Loop() {
		_, err := Import(b.Context(), []string{path}, b.TempDir(), Options{Progress: func(_, _ int64) {}})
		logtest.Must(b, err)
	}
}
