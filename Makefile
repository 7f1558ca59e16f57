# ARGS is handed to the benchmark program: make bench ARGS='-rounds 5'.
ARGS ?=
BASE ?= HEAD~1
REV ?= HEAD
FUZZTIME ?= 10s

BENCH := go run ./bench
INTEROP := $(wildcard test/interop/go.mod)

.DEFAULT_GOAL := help
.PHONY: help build build-gw kubernetes kubernetes-figures demo test lint interop fuzz bench bench-all bench-quick bench-go compare tune pgo soak dist check-deploy clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-19s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: build-gw ## Build bin/gw and bin/gw-ingress
	cd kubernetes && CGO_ENABLED=0 go build -trimpath -o ../bin/gw-ingress ./cmd/gw-ingress

build-gw: ## Build bin/gw only
	CGO_ENABLED=0 go build -trimpath -o bin/gw ./cmd/gw

demo: build-gw ## Run a gateway with built-in upstreams, and print curl lines to try
	bin/gw demo

# The allocation tests are left out under -race, where sync.Pool drops items.
# The profile would only have every package compiled once more.
test: ## Run the tests, with and without the race detector, and on both socket drivers (needs Go alone)
ifeq ($(shell go env CGO_ENABLED),1)
	go test -pgo=off -race ./...
else
	@echo "no C compiler, so no race detector"
endif
	go test -pgo=off ./...
	go test -pgo=off -tags portable ./...
	cd kubernetes && go test -pgo=off ./...

lint: export GOFLAGS := $(shell go env GOFLAGS) -pgo=off
lint: ## Run go vet and golangci-lint
	go vet ./...
	GOOS=darwin go vet ./...
	golangci-lint run --allow-parallel-runners ./...
	cd kubernetes && go vet -tags cluster ./... && golangci-lint run --allow-parallel-runners --build-tags cluster ./...
ifneq ($(INTEROP),)
	cd test/interop && go vet ./... && golangci-lint run --allow-parallel-runners ./...
endif

interop: ## Test gw against real clients (.ci/run lists the programs)
	cd test/interop && go test -count=1 -timeout 25m ./...

kubernetes: ## Test gw-ingress against a real API server (.ci/run lists the programs)
	cd kubernetes && go test -pgo=off -tags cluster -count=1 -timeout 20m ./test

kubernetes-figures: ## Measure how fast gw-ingress serves a change
	cd kubernetes && go test -pgo=off -tags cluster -count=1 -run Figures -v ./test -figures $(ARGS)

fuzz: ## Run each fuzz target for FUZZTIME (10s)
	@set -e; for pkg in $$(go list ./...); do \
		list=$$(go test -list '^Fuzz' $$pkg); \
		for target in $$(echo "$$list" | grep '^Fuzz'); do \
			echo "$$pkg $$target"; \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$pkg; \
		done; \
	done

bench: build-gw ## Race gw against nginx and HAProxy in the scenarios that have a target (needs wrk and h2load)
	$(BENCH) $(ARGS)

bench-all: build-gw ## Run every scenario and check
	$(BENCH) -scenarios all $(ARGS)

bench-quick: build-gw ## Run all of the suite briefly, only to see that it works
	$(BENCH) -quick -scenarios all $(ARGS)
	$(BENCH) tune -quick
	$(BENCH) soak -quick

bench-go: ## Run the Go benchmarks
	go test -run '^$$' -bench . -benchmem ./...

compare: ## Race two commits or binaries: make compare BASE=main REV=HEAD
	$(BENCH) compare -base $(BASE) -rev $(REV) $(ARGS)

tune: ## Sweep batch and buffer sizes, and print cost against memory
	$(BENCH) tune $(ARGS)

# A read of crypto/tls allocates unless readFromUntil inlines its callee, and is not inlined itself.
# So TLS runs long enough for that call to be sampled, and the profile hides the caller.
pgo: build-gw ## Renew the profile that guides the compiler
	rm -rf bin/profiles
	$(BENCH) -scenarios commands,signals,browser,streams,h2c,body-64k,reconnect -contestants gw -rounds 1 -duration 4s -profile bin/profiles
	$(BENCH) -scenarios tls -contestants gw -rounds 1 -duration 20s -profile bin/profiles
	go tool pprof -proto -symbolize=none -hide readRecordOrCCS -output cmd/gw/default.pgo bin/gw bin/profiles/*.prof

soak: build-gw ## Run mixed traffic with reloads and faults: ARGS='-duration 10m'
	$(BENCH) soak $(ARGS)

dist: ## Build the release archives into dist/
	deploy/dist.sh

check-deploy: ## Check the files under deploy/
	deploy/check.sh

clean: ## Remove what the other targets built
	rm -rf bin dist
