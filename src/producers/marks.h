/* The marks that the application makes. */
#pragma once

#include <stdbool.h>

enum { MAX_MARK_BYTES = 1023 };

/* A longer text is cut between characters. For any thread, while the profiler runs. */
void pmcsdk_marks_add(const char *text);

/* Whether the process has ever made one. */
bool pmcsdk_marks_exist(void);
