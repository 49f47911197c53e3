/* What a struct sigaction asks for. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

static inline bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}
