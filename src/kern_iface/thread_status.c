#include "src/kern_iface/thread_status.h"

#include "src/base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_BYTES = 32 * KIB }; /* long lists of groups and CPUs come before the switches */

static bool read_field(const char *text, const char *label, uint64_t *value)
{
    const char *line = strstr(text, label);

    *value = line != NULL ? strtoull(line + strlen(label), NULL, 10) : 0;
    return line != NULL;
}

/* The status has it too, but with escapes. */
static void read_name(pid_t tid, char name[THREAD_NAME_BYTES])
{
    char path[32], line[THREAD_NAME_BYTES + 1];

    (void)snprintf(path, sizeof path, "/proc/%d/comm", tid);
    if (pmcsdk_read_file(path, line, sizeof line))
        (void)snprintf(name, THREAD_NAME_BYTES, "%.*s", (int)strlen(line) - 1, line);
}

bool pmcsdk_thread_status(pid_t tid, struct thread_status *status)
{
    struct arena arena = {0};
    struct thread_status found = {0};
    char path[32], *text = ARENA_NEW(&arena, char, STATUS_BYTES);
    uint64_t pid = 0;

    (void)snprintf(path, sizeof path, "/proc/%d/status", tid);
    const bool whole =
        text != NULL && pmcsdk_read_file(path, text, STATUS_BYTES) &&
        read_field(text, "\nTgid:", &pid) &&
        read_field(text, "\nvoluntary_ctxt_switches:", &found.switches.waits) &&
        read_field(text, "\nnonvoluntary_ctxt_switches:", &found.switches.preemptions);
    pmcsdk_arena_clear(&arena);
    if (!whole)
        return false;
    found.pid = (pid_t)pid;
    read_name(tid, found.name);
    *status = found;
    return true;
}
