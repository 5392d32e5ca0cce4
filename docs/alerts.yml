# Alert rules for Prometheus; see prometheus.md.
groups:
  - name: gpuboard
    rules:
      - alert: TrainingJobHung
        expr: gpuboard_job_hung == 1
        labels:
          severity: page
        annotations:
          summary: "The job that logs to {{ $labels.logdir }} is hung on {{ $labels.name }}."

      - alert: GPUDown
        expr: gpuboard_gpu_up == 0
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.name }} is lost, or its driver does not answer."

      - alert: GPUsWasted
        expr: |
          sum without (part) (rate(gpuboard_job_gpu_seconds_total{part="working"}[30m]))
            / sum without (part) (rate(gpuboard_job_gpu_seconds_total{part!="unknown"}[30m])) < 0.3
        for: 30m
        labels:
          severity: ticket
        annotations:
          summary: "The job that logs to {{ $labels.logdir }} works for {{ $value | humanizePercentage }} of its GPU time on {{ $labels.name }}."
