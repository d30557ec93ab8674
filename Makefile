# make               both programs, in build/; installs nothing
# make demo          three memcached servers and the proxy, on loopback
# make demo-cluster  the same with etcd and three proxies
# make test          unit and integration tests (ONLY=health picks programs by name; MEMCACHED=path, the server)
# make test-clients  real Python, PHP, Ruby, Perl and Java clients against the proxy
# make test-monitoring  the metrics and alerts in promtool, and the status page in Chromium
# make test-address  the tests under AddressSanitizer and UndefinedBehaviorSanitizer
# make test-thread   the tests under ThreadSanitizer
# make simulate      a million schedules in the simulator (SCHEDULES=, SEED=; TRACE=1 tells each in full)
# make fuzz          each parser under libFuzzer (FUZZ_SECONDS=600; ONLY=config picks one)
# make bench         the comparison with twemproxy, and what each option costs
# make bench-placement  the time to place a key, for each distribution
# make bench-cluster    what etcd costs, with up to 100 proxies
# make bench-scaling    the cost of jobs ten and a hundred times the usual size
# make lint          formatting, static analysis and layering (`make format` mends the first)
# make install       under PREFIX and DESTDIR (also uninstall, dist and deb: see docs/deployment.md)
# make test-deploy   the package, the service and the image, each really run (as root)

VERSION := 2.0.0
BUILD   ?= build
CFLAGS  ?= -O2 -g

# The server that the tests and the demo start.
export MEMCACHED ?= memcached

LIBRARIES     := libevent_core libevent_extra yaml-0.1 libssl libcrypto zlib libxxhash jansson libcares libsystemd liburing \
                 libcurl
CTL_LIBRARIES := libmemcached
WARNINGS      := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
                 -Wwrite-strings -Wundef -Wpointer-arith -Wold-style-definition

# Debian's and Ubuntu's names for what each target needs.
BUILD_PACKAGES  := gcc libc6-dev pkg-config libevent-dev libyaml-dev libssl-dev zlib1g-dev libxxhash-dev \
                   libjansson-dev libc-ares-dev libsystemd-dev liburing-dev libmemcached-dev libhashkit-dev \
                   libcurl4-openssl-dev
DEMO_PACKAGES   := $(BUILD_PACKAGES) memcached netcat-openbsd
TEST_PACKAGES   := $(DEMO_PACKAGES) check libmemcached-tools nutcracker dnsmasq-base openssl socat etcd-server
CLIENT_PACKAGES := $(TEST_PACKAGES) python3-pymemcache python3-pylibmc php-cli php-memcached \
                   ruby ruby-dalli default-jdk-headless libspymemcached-java libsasl2-modules \
                   python3-django ruby-activesupport php-memcache libcache-memcached-fast-perl
FUZZ_PACKAGES   := $(BUILD_PACKAGES) clang libclang-rt-dev
WATCH_PACKAGES  := $(TEST_PACKAGES) prometheus chromium chromium-driver python3-selenium
BENCH_PACKAGES  := $(BUILD_PACKAGES) memcached nutcracker openssl python3 valgrind
LINT_PACKAGES   := $(TEST_PACKAGES) clang-format clang-tidy shellcheck flake8 mypy

ALL_CPPFLAGS = -Isrc -D_GNU_SOURCE -DMCRING_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CFLAGS   = -std=c11 -pthread -ffp-contract=off $(WARNINGS) $(HARDENING_CFLAGS) $(CFLAGS)
ALL_LDFLAGS  = -pthread -Wl,--as-needed $(HARDENING_LDFLAGS) $(LDFLAGS)
ALL_LDLIBS   = $(shell pkg-config --libs $(LIBRARIES)) -lhashkit -lm $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
link    = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS) $(if $(1),$(shell pkg-config --libs $(1)))
need    = @tests/scripts/install-packages.sh $(1)
# A second make runs once the packages are there, on every core unless the user chose with -j.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# ---- The programs

CORE     := $(filter-out src/ctl/%,$(wildcard src/*/*.c))
CTL      := $(wildcard src/ctl/*.c)
PROGRAMS := $(BUILD)/mcring $(BUILD)/mcringctl

all: $(PROGRAMS)

libraries:
	@command -v $(firstword $(CC)) >/dev/null && pkg-config --print-errors --exists $(LIBRARIES) $(CTL_LIBRARIES) || \
	{ echo "A compiler or library is missing. On Debian or Ubuntu, this installs them all:"; \
	  echo "    sudo apt-get install $(BUILD_PACKAGES)"; exit 1; } >&2

$(BUILD)/obj/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(call objects,$(shell grep -rl MCRING_VERSION src tests)): Makefile

# Link-time optimisation, which Ubuntu's packages get, loses sight of symbols that only assembly defines.
$(BUILD)/obj/src/admin/page.o: ALL_CFLAGS += -fno-lto
$(BUILD)/obj/src/admin/page.o: $(addprefix src/admin/page.,html css js)

$(BUILD)/libmcring.a: $(call objects,$(CORE))
$(BUILD)/libmcringctl.a: $(call objects,$(filter-out src/ctl/main.c,$(CTL)))
$(BUILD)/libmcring.a $(BUILD)/libmcringctl.a:
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/mcring: $(call objects,src/mcring.c) $(BUILD)/libmcring.a
	$(call link)

$(BUILD)/mcringctl: $(call objects,$(CTL)) $(BUILD)/libmcring.a
	$(call link,$(CTL_LIBRARIES))

demo:
	$(call need,$(DEMO_PACKAGES))
	@$(MAKE) $(PARALLEL) -s all
	@tests/scripts/demo.sh $(BUILD)

demo-cluster:
	$(call need,$(DEMO_PACKAGES) etcd-server)
	@$(MAKE) $(PARALLEL) -s all
	@tests/scripts/demo.sh --cluster $(BUILD)

clean:
	$(RM) -r $(BUILD)

# ---- Tests: each tests/KIND/NAME_test.c is a program, run from this folder

tests_in = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$(1)/$(ONLY)*_test.c))

TEST_MAIN := $(call objects,tests/unit/main.c)
FUZZERS   := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/$(ONLY)*_fuzz.c))
SUPPORT   := $(call objects,$(wildcard tests/support/*.c))

$(BUILD)/obj/tests/%.o $(BUILD)/lint/tests/%: ALL_CPPFLAGS += -Itests -DBUILD_DIRECTORY='"$(BUILD)"'

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(TEST_MAIN) $(BUILD)/libmcring.a
	@mkdir -p $(@D)
	$(call link,check)

# Its own objects come first, and so take the place of the library's connections and workers.
$(BUILD)/tests/simulation/simulation_test: $(call objects,$(wildcard tests/simulation/*.c)) $(TEST_MAIN) $(BUILD)/libmcring.a
	@mkdir -p $(@D)
	$(call link,check) -Wl,--wrap=clock_gettime,--wrap=time,--wrap=log_write

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(TEST_MAIN) $(SUPPORT) $(BUILD)/libmcring.a | $(PROGRAMS)
	@mkdir -p $(@D)
	$(call link,check libmemcached)

test-unit: $(call tests_in,unit)
test-integration: $(call tests_in,integration)
# Protocols, placements and tools give threads nothing new to share.
UNSHARED := binary demo differential distribution etcd import libmemcached listing metrics_reference migration wire
test-concurrency: $(filter-out $(UNSHARED:%=$(BUILD)/tests/integration/%_test),$(call tests_in,integration))
run-tests: $(call tests_in,integration) $(call tests_in,simulation) $(call tests_in,unit) $(FUZZERS:%=$(BUILD)/tests/fuzz/%_replay)
run-clients: $(call tests_in,clients)
run-monitoring: $(call tests_in,monitoring)
test-unit test-integration test-concurrency run-tests run-clients run-monitoring:
	@tests/scripts/run-tests.sh $^

simulate: $(BUILD)/tests/simulation/simulation_test
	@SCHEDULES=$${SCHEDULES:-1000000} $<

TESTS := run-tests

test:
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) $(PARALLEL) -s $(TESTS)

test-clients:
	$(call need,$(CLIENT_PACKAGES))
	@$(MAKE) $(PARALLEL) -s run-clients

test-monitoring:
	$(call need,$(WATCH_PACKAGES))
	@$(MAKE) $(PARALLEL) -s run-monitoring

test-address: SANITIZERS := address,undefined
test-thread: SANITIZERS := thread
test-address test-thread: test-%:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/$* SANITIZER_AID=tests/sanitizer/$*.c \
	    CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all'

$(PROGRAMS): $(call objects,$(SANITIZER_AID))

# ---- Fuzzing: `make test` replays the seeds, and new inputs are kept in the build folder

FUZZ_SECONDS ?= 600
FUZZ_PARTS   := $(BUILD)/obj/tests/fuzz/%_fuzz.o $(call objects,tests/fuzz/client.c) $(BUILD)/libmcringctl.a

$(BUILD)/tests/fuzz/%_replay: $(FUZZ_PARTS) $(call objects,tests/fuzz/replay.c) $(TEST_MAIN) $(BUILD)/libmcring.a
	@mkdir -p $(@D)
	$(call link,check)

$(BUILD)/%_fuzzer: $(FUZZ_PARTS) $(BUILD)/libmcring.a
	$(call link) -fsanitize=fuzzer

run-fuzzer-%: $(BUILD)/%_fuzzer
	mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* tests/fuzz/seeds/$*

fuzz:
	$(call need,$(FUZZ_PACKAGES))
	@$(MAKE) $(PARALLEL) -s $(FUZZERS:%=run-fuzzer-%) BUILD=$(BUILD)/fuzz CC=clang \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

# ---- Benchmarks

$(BUILD)/tests/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/libmcring.a
	@mkdir -p $(@D)
	$(call link)

$(BUILD)/tests/bench/load: $(call objects,tests/bench/dialect.c)

bench:
	$(call need,$(BENCH_PACKAGES))
	@$(MAKE) $(PARALLEL) -s all $(BUILD)/tests/bench/load $(BUILD)/tests/bench/without_io_uring
	@python3 -B tests/bench/bench.py --build $(BUILD) $(BENCH_FLAGS)

bench-cluster:
	$(call need,$(BENCH_PACKAGES) etcd-server)
	@$(MAKE) $(PARALLEL) -s all $(BUILD)/tests/bench/load
	@python3 -B tests/bench/cluster.py --build $(BUILD) $(BENCH_FLAGS)

bench-placement: $(BUILD)/tests/bench/placement
	@$<

bench-scaling: $(call tests_in,scaling)
	@$(foreach program,$^,$(program) &&) true

# ---- Lint: a C file is checked again only when it or a header that it includes has changed

sources  = $(sort $(shell find $(wildcard src tests docker docs conf) -name '$(1)'))
C_FILES  = $(call sources,*.[ch])
PY_FILES = $(call sources,*.py)

$(BUILD)/lint/src/%: WARNINGS += -Werror

$(BUILD)/lint/%.ok: %.c .clang-tidy tests/.clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -g0 -MMD -MP -MT $@ -MF $(@:.ok=.d) -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=c11 -fno-caret-diagnostics
	@touch $@

lint-c: $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(C_FILES)))

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@tests/scripts/check-layers.sh

lint-scripts:
	@shellcheck $(wildcard .ci/run) $(call sources,*.sh) $(call sources,*.bash)
	$(if $(PY_FILES),@flake8 --max-line-length 110 $(PY_FILES))
	$(if $(PY_FILES),@mypy --cache-dir $(BUILD)/lint/mypy --no-error-summary --strict --ignore-missing-imports \
	    $(filter-out tests/clients/%,$(PY_FILES)))

lint:
	$(call need,$(LINT_PACKAGES))
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-format lint-layers lint-scripts lint-c

format:
	@clang-format -i $(C_FILES)

include conf/packaging.mk

.PHONY: all libraries simulate fuzz demo clean bench bench-placement bench-scaling format lint lint-c lint-format lint-layers lint-scripts \
        test test-unit test-integration test-clients test-address test-thread run-tests run-clients \
        test-monitoring run-monitoring demo-cluster bench-cluster test-concurrency
.SECONDARY:
-include $(shell find $(BUILD)/obj $(BUILD)/lint -name '*.d' 2>/dev/null)
