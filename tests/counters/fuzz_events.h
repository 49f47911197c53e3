#pragma once

#include <stddef.h>
#include <stdint.h>

/* Parses the bytes as a list of events, and aborts if the result breaks a promise. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
