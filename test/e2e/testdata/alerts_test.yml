rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'gpuboard_job_hung{logdir="stuck", name="a"}'
        values: 0x10 1x10
      - series: 'gpuboard_job_hung{logdir="healthy", name="a"}'
        values: 0x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="healthy", name="a", part="working"}'
        values: 0+54x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="healthy", name="a", part="gaps"}'
        values: 0+6x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="starved", name="a", part="working"}'
        values: 0+6x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="starved", name="a", part="gaps"}'
        values: 0+54x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="unread", name="a", part="working"}'
        values: 0x70
      - series: 'gpuboard_job_gpu_seconds_total{logdir="unread", name="a", part="unknown"}'
        values: 0+60x70
      - series: 'gpuboard_gpu_up{logdir="stuck", name="a", gpu="3"}'
        values: 1x10 0x10
    alert_rule_test:
      - {eval_time: 5m, alertname: GPUDown}
      - eval_time: 15m
        alertname: GPUDown
        exp_alerts:
          - exp_labels: {severity: page, logdir: stuck, name: a, gpu: "3"}
            exp_annotations: {summary: "GPU 3 on a is lost, or its driver does not answer."}
      - {eval_time: 5m, alertname: TrainingJobHung}
      - eval_time: 15m
        alertname: TrainingJobHung
        exp_alerts:
          - exp_labels: {severity: page, logdir: stuck, name: a}
            exp_annotations: {summary: The job that logs to stuck is hung on a.}
      - {eval_time: 20m, alertname: GPUsWasted}
      - eval_time: 60m
        alertname: GPUsWasted
        exp_alerts:
          - exp_labels: {severity: ticket, logdir: starved, name: a}
            exp_annotations: {summary: The job that logs to starved works for 10% of its GPU time on a.}
