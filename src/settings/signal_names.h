/* Signals, as people type and read them. */
#pragma once

#include "src/base/error.h"

/* Such as "SIGUSR2". */
struct signal_name {
    char text[24];
};
struct signal_name pmcsdk_signal_name(int signo);

/* `keyword` gives 0. A signal that the system has its own use for is refused. */
int pmcsdk_parse_signal(const char *text, const char *keyword, int *signo, struct error *why);
