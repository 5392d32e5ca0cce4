//go:build linux && e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuboard/gpuboard/internal/testutil/logtest"
	"github.com/gpuboard/gpuboard/internal/testutil/testbed"
)

func TestAlertRules(t *testing.T) {
	m := newMachine(t)
	rules, err := os.ReadFile("../../docs/alerts.yml")
	must(t, err)
	m.write("alerts.yml", string(rules))
	m.output(filepath.Join(testbed.Tool(t, "prometheus"), "promtool"), "test", "rules", "alerts_test.yml")
}

// One job is scraped, and two more reach Prometheus through node_exporter.
func TestPrometheusGetsTheJobs(t *testing.T) {
	m, tools := newMachine(t, "1 load 41"), testbed.Tool(t, "prometheus")
	direct, exporter, server := m.freePort(), m.freePort(), m.freePort()
	must(t, os.Mkdir(m.Path("textfiles"), 0o777))
	const odd = `a "b" \c`
	m.start(append(strings.Fields(gpuboard+" run "+fast+" --prometheus "+direct), "--", "python3", "train.py", "logs")...)
	first := m.start(gpuboard, "record", "--logdir", odd, "--prometheus-file=textfiles/first.prom")
	m.start(gpuboard, "record", "--logdir", odd, "--prometheus-file=textfiles/second.prom")
	m.start(filepath.Join(tools, "prometheus-node-exporter"), "--web.listen-address=127.0.0.1:"+exporter,
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=textfiles")
	m.write("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s}, scrape_configs: [
		{job_name: direct, static_configs: [{targets: ["127.0.0.1:%s"]}]}, {job_name: node, static_configs: [{targets: ["127.0.0.1:%s"]}]}]}`, direct, exporter))
	m.start(filepath.Join(tools, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:"+server, "--log.level=warn")

	gives := func(query string, want ...string) {
		m.Helper()
		m.until(fmt.Sprint(query, " to give ", want), func() bool { return slices.Equal(ask(server, query), want) })
	}
	gives(`gpuboard_gpu_load_ratio{job="direct", gpu="1"}`, "0.41")
	gives(`gpuboard_gpu_memory_used_bytes{job="direct", gpu="0"} / 2^30`, "20")
	gives(`gpuboard_job_step > bool 0`, "1")
	gives(`gpuboard_step_duration_seconds > bool 0`, "1")
	gives(`count(gpuboard_job_gpu_seconds_total{job="direct"})`, "8")
	gives(`gpuboard_job_gpu_seconds_total{job="direct", part="working"} > bool 0`, "1")
	gives(`gpuboard_job_hung`, "0", "0", "0")
	watts := fmt.Sprintf(`gpuboard_gpu_power_watts{job="node", gpu="0", logdir=%q}`, odd)
	gives(watts, "312.5", "312.5")
	gives(`node_textfile_scrape_error`, "0")

	scrape, err := http.Get("http://127.0.0.1:" + direct + "/metrics")
	must(t, err)
	defer scrape.Body.Close()
	check := m.command(filepath.Join(tools, "promtool"), "check", "metrics")
	check.Stdin = scrape.Body
	must(t, check.Run())

	must(t, first.Process.Signal(syscall.SIGTERM))
	must(t, first.Wait())
	gives(watts, "312.5")
	files, _ := filepath.Glob(m.Path("textfiles/first*"))
	logtest.Equal(t, "files left", files, nil)
}

// ask returns the values that a query gives, or none while Prometheus starts.
func ask(port, query string) (values []string) {
	response, err := http.Get("http://127.0.0.1:" + port + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	_ = json.NewDecoder(response.Body).Decode(&answer)
	for _, series := range answer.Data.Result {
		values = append(values, fmt.Sprint(series.Value[1]))
	}
	return values
}
