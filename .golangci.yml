version: "2"
run:
  build-tags: [e2e, cluster, bench, slow]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    depguard: # imports run one way; docs/architecture.md has the picture
      rules:
        gpu:
          files: ["**/internal/gpu/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gpuboard/gpuboard/metric
        frame:
          files: ["**/internal/frame/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gpuboard/gpuboard/metric
            - github.com/gpuboard/gpuboard/internal/gpu
            - github.com/gpuboard/gpuboard/internal/stats
        analysis:
          files: ["**/internal/analysis/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gpuboard/gpuboard/metric
            - github.com/gpuboard/gpuboard/internal/gpu
            - github.com/gpuboard/gpuboard/internal/stats
            - github.com/gpuboard/gpuboard/internal/frame
            - github.com/gpuboard/gpuboard/internal/analysis
        format:
          files: ["**/internal/format/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/gpuboard/gpuboard/metric
            - github.com/gpuboard/gpuboard/tfevents
            - github.com/gpuboard/gpuboard/internal/gpu
            - github.com/gpuboard/gpuboard/internal/stats
            - github.com/gpuboard/gpuboard/internal/frame
            - github.com/gpuboard/gpuboard/internal/plain
        below-the-recording:
          files: ["**/internal/source/**", "**/internal/host/**", "**/internal/logdir/**", "**/internal/render/**", "**/internal/prometheus/**", "**/internal/trainer/**", "**/internal/job/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gpuboard/gpuboard/internal/recording
            - pkg: github.com/gpuboard/gpuboard/internal/sample
            - pkg: github.com/gpuboard/gpuboard/internal/sidecar
            - pkg: github.com/gpuboard/gpuboard/monitor
        below-the-files:
          files: ["**/internal/source/**", "**/internal/host/**", "**/internal/job/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gpuboard/gpuboard/internal/logdir
            - pkg: github.com/gpuboard/gpuboard/internal/format
            - pkg: github.com/gpuboard/gpuboard/internal/analysis
            - pkg: github.com/gpuboard/gpuboard/internal/render
        below-the-wiring:
          files: ["**/internal/recording/**", "**/internal/sample/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gpuboard/gpuboard/internal/sidecar
            - pkg: github.com/gpuboard/gpuboard/monitor
        vendors-behind-the-source: # smi is NVIDIA's own, and gpulog reads what nvidia-smi has printed
          files: ["$all", "!**/internal/source/**", "!**/smi/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpuboard/gpuboard/internal/source/nvidia/smicsv
          deny:
            - pkg: github.com/gpuboard/gpuboard/internal/source/nvidia
            - pkg: github.com/gpuboard/gpuboard/internal/source/amd
        no-vendor:
          files: ["**/internal/logdir/**", "**/internal/render/**", "**/internal/prometheus/**", "**/internal/recording/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gpuboard/gpuboard/internal/source
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*github.com/gpuboard/gpuboard/monitor.GpuMonitor).Stop # the Logger has heard of it
    gocritic:
      disabled-checks: [mapKey] # tables of odd input have keys with spaces
    modernize:
      disable: [stringsbuilder] # += reads better for a few short strings
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gpuboard/gpuboard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
