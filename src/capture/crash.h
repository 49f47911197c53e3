/* A thread that has crashed, as its handler leaves it for the incident. It waits there meanwhile,
 * so its stack and its scopes stand still. Plain data. */
#pragma once

#include "src/unwind/walk.h"

#include <sys/types.h>

/* More that crash at once show as blocked. */
enum { MAX_CRASHES = 4 };

struct crash {
    pid_t tid;
    int signo;
    bool is_fault; /* and no signal that somebody has sent */
    uintptr_t address;
    struct registers registers;
};

struct crashes {
    unsigned count;
    struct crash threads[MAX_CRASHES];
};
