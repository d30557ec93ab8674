VERSION := 1.0.0
BUILD   ?= build
CFLAGS  ?= -O2 -g

LIBRARIES     := libevent_core libevent_extra yaml-0.1 libcrypto zlib libxxhash jansson libcares
CTL_LIBRARIES := libmemcached
WARNINGS      := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
                 -Wwrite-strings -Wundef -Wpointer-arith

ALL_CPPFLAGS = -Isrc -D_GNU_SOURCE -DMCRING_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CFLAGS   = -std=c11 -pthread -ffp-contract=off $(WARNINGS) $(CFLAGS)
ALL_LDFLAGS  = -pthread -Wl,--as-needed $(LDFLAGS)
ALL_LDLIBS   = $(shell pkg-config --libs $(LIBRARIES)) -lhashkit -lm $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CORE := $(filter-out src/ctl/%,$(wildcard src/*/*.c))
CTL  := $(wildcard src/ctl/*.c)
UNIT := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))

all: $(BUILD)/mcring $(BUILD)/mcringctl

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libmcring.a: $(call objects,$(CORE))
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/mcring: $(call objects,src/mcring.c) $(BUILD)/libmcring.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/mcringctl: $(call objects,$(CTL)) $(BUILD)/libmcring.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS) $(shell pkg-config --libs $(CTL_LIBRARIES))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(BUILD)/libmcring.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS) $(shell pkg-config --libs check)

test-unit: $(UNIT)
	@set -e; for test in $^; do $$test; done

clean:
	$(RM) -r $(BUILD)

.PHONY: all test-unit clean
.SECONDARY:
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
