DEPS := $(or $(RANKRUN_DEPS),/var/tmp/rankrun-deps)
# This is a number of inputs, because Go's fuzzer sometimes reports the end of a duration as a failure.
FUZZ_TIME ?= 100000x
SOAK_JOBS ?= 1000
SOAK_PROGRAMS ?= 2000
SOAK_SEED ?= 1

# The property tests start from this seed, so that a run can be repeated.
export RAPID_SEED ?= 1
export RAPID_NOFAILFILE := true

.PHONY: build demo packages test test-full soak fuzz bench lint docs

build:
	CGO_ENABLED=0 go build -o bin/rankrun ./cmd/rankrun

demo: build
	CGO_ENABLED=0 go build -o bin/ ./examples/heat ./examples/deadlock ./examples/panic ./examples/unbalanced
	bin/rankrun -n 4 --oversubscribe bin/heat
	bin/rankrun -n 2 --oversubscribe --kill-on deadlock bin/deadlock || test $$? = 124
	bin/rankrun -n 3 --oversubscribe bin/panic || test $$? = 2
	bin/rankrun -n 2 --oversubscribe --profile bin/unbalanced

packages:
	scripts/install-deps packages
	scripts/package dist

# Go's cache of results does not see the RAPID variables, hence -count.
# Run from their own directory, the end-to-end tests can say what they had to skip.
test:
	scripts/install-deps test
	go test -count 1 ./internal/... ./test/sim ./test/style
	go test -count 1 -race -timeout 1h ./internal/launch/... ./mpi/...
	go test ./mpi -run Allocate
	cd test/e2e && go test -parallel 4 -timeout 2h $(E2E_FLAGS)

test-full:
	scripts/install-deps full
	$(MAKE) test fuzz E2E_FLAGS=-full RANKRUN_FULL=1 RAPID_CHECKS=5000

soak:
	scripts/install-deps test
	cd test/e2e && go test -v -parallel 4 -timeout 4h -run TestSoak -soak $(SOAK_JOBS) -seed $(SOAK_SEED)
	cd test/e2e && go test -v -parallel 6 -timeout 4h -run TestGeneratedPrograms -programs $(SOAK_PROGRAMS) -seed $(SOAK_SEED)

fuzz:
	grep -rHo '^func Fuzz\w*' --include='*_test.go' . | sed 's|/[^/]*:func | |' | while read -r package target; do \
		go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 1x || exit; \
	done

bench:
	scripts/install-deps bench
	go run ./test/bench $(BENCH_FLAGS)

# The linter's cache holds paths, so one that is shared with another checkout gives findings in that one's files.
lint:
	scripts/install-deps lint
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" PATH="$(DEPS)/lint/bin:$$PATH" golangci-lint run

docs:
	go test ./internal/ui/cli -run TestReferenceIsCurrent -update
