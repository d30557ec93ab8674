/* Each NAME_fuzz.c is a libFuzzer target, and seeds/NAME holds its first inputs. Besides memory errors,
 * a target reports any broken promise of its parser, through INVARIANT. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT(readability-identifier-naming) */

/* Checks all that becomes of these bytes when a client sends them, before login and after. */
void fuzz_client(struct slice bytes);
