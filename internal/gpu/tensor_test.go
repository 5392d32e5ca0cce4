package gpu

import "testing"

func TestTensorCoresOf(t *testing.T) {
	for want, models := range map[TensorCores][]string{
		NoTensorCores: {"Tesla K80", "Tesla M60", "Tesla P100-PCIE-16GB", "Quadro P5000", "NVIDIA GeForce GTX 1660 Ti", "TITAN Xp", "NVIDIA T1000 8GB"},
		FP16Only:      {"Tesla V100-SXM2-32GB", "Tesla T4", "NVIDIA TITAN RTX", "GeForce RTX 2080 Ti", "Quadro RTX 8000"},
		BF16AndTF32:   {"NVIDIA A100-SXM4-80GB", "NVIDIA H100 80GB HBM3", "NVIDIA RTX 2000 Ada Generation", "NVIDIA L4", "NVIDIA GeForce RTX 5090", ""},
	} {
		for _, model := range models {
			if got := TensorCoresOf(model); got != want {
				t.Errorf("%q has %v, want %v", model, got, want)
			}
		}
	}
}
