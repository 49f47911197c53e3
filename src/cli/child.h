/* Running the user's command as if the tool were not there. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    bool ran;            /* otherwise the cause has been printed */
    int signal;          /* that ended it, or 0 */
    int status;          /* as a shell would give it */
    struct rusage usage; /* with that of the descendants that were waited for */
};

/* Runs `command`, passes on the signals that are sent to us, and waits for it to end.
 * `pid_variable` is set to its pid in its environment. */
struct child run_child(char **command, const char *pid_variable);

/* Any of the functions may be NULL. */
struct child_watcher {
    /* Before the exec, which it forbids by complaining and returning false. */
    bool (*forked)(pid_t pid, void *argument);
    /* What waitid() says of each thread that `forked` began to trace, before that is reaped. */
    void (*changed)(const siginfo_t *info, void *argument);
    /* Whenever `fd` is readable, and at other times. */
    void (*poll)(void *argument);
    int fd;
    void *argument;
};

/* The same without the variable. */
struct child run_watched_child(char **command, const struct child_watcher *watcher);
