# "make help" lists the targets. Building needs only Go and gcc, and "make test" also python3;
# the other targets install their tools into .tools/ on first use.

PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell scripts/version)
ARGS    ?= record --duration 10s

# go-nvml's bindings name every deprecated function of the driver.
export CGO_CFLAGS := $(or $(CGO_CFLAGS),-O2 -g) -Wno-deprecated-declarations
# Some distributions link with "-z now", under which go-nvml cannot start.
LAZY    := -extldflags=-Wl,-z,lazy
LINK    := -X main.version=$(VERSION) $(if $(filter Linux,$(shell uname)),$(LAZY))
BUILD   := go build -trimpath -ldflags '$(LINK)'
# Tests mostly wait for child processes, so more of them can run than there are cores.
# With too many, gpuboard gets too little CPU to keep its own time limits.
TEST    := go test -parallel 4 $(TESTFLAGS)

.SILENT:
.PHONY: help build run install dist wheels test test-slow lint cross e2e e2e-install e2e-cluster test-gpu bench fuzz golden clean

build: ## Build bin/gpuboard
	$(BUILD) -o bin/ ./cmd/gpuboard

run: build ## Build, and record this machine for ten seconds (or run gpuboard with ARGS)
	bin/gpuboard $(ARGS)

install: build ## Install into PREFIX/bin (~/.local/bin)
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/gpuboard '$(DESTDIR)$(PREFIX)/bin/gpuboard'
	echo 'installed $(DESTDIR)$(PREFIX)/bin/gpuboard'

dist: ## Build release archives and their checksums in dist/
	scripts/dist '$(VERSION)'

wheels: ## Build a Python wheel for each platform in dist/
	scripts/wheels

test: ## Run the tests, on stand-ins for the driver
	$(TEST) ./...

# The packages left out compute on one goroutine, where the race detector only costs time.
test-slow: ## Run the race detector, and the tests that wait for real timers
	$(TEST) -race -tags slow $$(go list ./... | grep -vE '/internal/(analysis|render|failure|format|gpulog)(/|$$)')

lint: ## Run the linters and type checkers
	scripts/lint

cross: ## Check the builds that have no NVML
	for target in linux/amd64 linux/arm64 darwin/arm64 windows/amd64; do \
		echo "$$target"; CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./... || exit; \
	done
	echo nonvml; go vet -tags nonvml ./...

e2e: ## Test against real TensorBoard, trainers, Pythons, W&B, Prometheus and Chromium
	PATH="$$(scripts/tool tensorboard):$$PATH" go test -parallel 3 $(TESTFLAGS) -count 1 -timeout 60m -tags e2e ./test/e2e

e2e-install: dist wheels ## Check the archives, the wheels, and installs from a fresh clone
	scripts/check-install
	scripts/check-wheels

e2e-cluster: ## Run under real torchrun and Slurm
	scripts/tool trainers >/dev/null # now, since the tests have no network
	PATH="$$(scripts/tool torch):$$PATH" $(TEST) -count 1 -v -tags cluster -exec "'$(CURDIR)/scripts/loopback'" ./test/e2e

test-gpu: build ## On a machine with a GPU and PyTorch: the hardware check, in ten minutes (bin/gpucheck)
	$(BUILD) -o bin/ ./test/gpucheck
	bin/gpucheck $(GPUCHECK)

bench: build ## Measure the costs that docs/performance.md gives
	PATH="$$(scripts/tool tensorboard):$$PATH" go run ./bench $(BENCH)

FUZZTIME ?= 10m
fuzz: ## Run each fuzz target for FUZZTIME
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "./$${file%/*}" || exit; \
	done

golden: ## Add what is new to the pinned listings, and rewrite docs/metrics.md
	$(TEST) ./cmd/gpuboard ./test/pinned -update

clean: ## Remove what was built, and the tools
	rm -rf bin dist .tools

help:
	sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 14
