/* The shop's audit trail: a line for each request, which a thread of its own sends to an archive in
 * batches. Thread-safe. */
#pragma once

#include <stdbool.h>

bool audit_open(void);
void audit_close(void);

void audit_record(const char *tenant, const char *url);
