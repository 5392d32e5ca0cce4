package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
)

func TestVerdictsOnReports(t *testing.T) {
	known := truth{Seconds: 100, IdleSeconds: map[int]float64{7: 30, 5: 0}, SpinSeconds: 18}
	hang := func(_ truth, r report) result { return judgeHang(r, 25*time.Second, 20*time.Second) }
	const (
		right = `{"file": "jobs/loops.py", "line": 7, "gpu_seconds": 27`
		fp32  = `"runs": [{"efficiency": {"fp32_active_percent": 70}}]`
	)
	for _, tt := range []struct {
		judge  func(truth, report) result
		report string
		want   verdict
	}{
		{judgeLines, `"causes": [` + right + `}]`, held},
		{judgeLines, `"causes": []`, failed},
		{judgeLines, `"causes": [` + right + `, "ambiguous": true}]`, failed},
		{judgeLines, `"causes": [` + right + `}, {"file": "jobs/loops.py", "line": 5, "gpu_seconds": 6}]`, failed},
		{judgeLines, `"causes": [` + right + `}, {"file": "jobs/common.py", "line": 7, "gpu_seconds": 6}]`, failed},
		{judgeSpin, `"budget": {"waiting": 16}`, held},
		{judgeSpin, `"budget": {"waiting": 9}`, failed},
		{hang, `"runs": [{"seconds": 50, "outcome": {"ended_as_hung": true}}]`, held},
		{hang, `"runs": [{"seconds": 24, "outcome": {"ended_as_hung": true}}]`, failed},
		{hang, `"runs": [{"seconds": 100}]`, failed},
		{judgeTinyModel, `"findings": [{"kind": "low_efficiency"}]`, held},
		{judgeTinyModel, `"findings": [{"kind": "low_efficiency"}], "budget": {"waiting": 50}`, failed},
		{judgeTinyModel, `"findings": []`, failed},
		{judgeFP32, fp32 + `, "findings": [{"kind": "tensor_cores_unused"}]`, held},
		{judgeFP32, fp32, failed},
		{judgeFP32, `"findings": []`, untried},
		{judgeBF16, `"budget": {"working": 98}`, held},
		{judgeBF16, `"budget": {"working": 50}`, failed},
		{judgeBF16, `"budget": {"working": 98}, "findings": [{"kind": "tensor_cores_unused"}]`, failed},
	} {
		var r report
		logtest.Must(t, json.Unmarshal([]byte(`{"runs": [{}], `+tt.report+`}`), &r))
		if got := tt.judge(known, r); got.verdict != tt.want {
			t.Errorf("%s: got %v, want %s", tt.report, got, tt.want)
		}
	}
}

func TestVerdictsOnSpeed(t *testing.T) {
	steady, noisy := []float64{99.9, 100, 100.1}, []float64{95, 100, 105}
	for _, tt := range []struct {
		bare     []float64
		recorded float64
		want     verdict
	}{{steady, 100.5, held}, {steady, 102, failed}, {noisy, 100.5, untried}, {noisy, 102, untried}, {noisy, 110, failed}} {
		if got := judgeSpeed(tt.bare, []float64{tt.recorded}); got.verdict != tt.want {
			t.Errorf("%v against %v: got %v, want %s", tt.recorded, tt.bare, got, tt.want)
		}
	}
}
