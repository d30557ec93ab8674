/* The SVG picture of a pool: who owns each part of the ring, and each server's share. */
#pragma once

#include "ctl/blueprint.h"

#include <stdio.h>

void picture_write(FILE *file, const struct blueprint *blueprint, const double *shares, const double *dues);
