/* Running the user's command as if the tool were not there. */
#pragma once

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

/* The same without the variable. Unless `poll` is NULL, it is called every few milliseconds. */
struct child run_child_polling(char **command, void (*poll)(void *argument), void *argument);
