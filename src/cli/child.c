#include "src/cli/child.h"

#include "src/cli/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The signals that stop a job are left out, so that they stop us along with it. */
static sigset_t relayed_signals(void)
{
    sigset_t set;

    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    return set;
}

__attribute__((noreturn)) static void become(char **command, const char *pid_variable,
                                             int failure_pipe)
{
    char pid[16];

    (void)snprintf(pid, sizeof pid, "%d", getpid());
    if (pid_variable == NULL || setenv(pid_variable, pid, 1) == 0)
        execvp(command[0], command);
    const int code = errno;
    _exit(write(failure_pipe, &code, sizeof code) > 0 && code == ENOENT ? EXIT_NOT_FOUND
                                                                        : EXIT_CANNOT_RUN);
}

static int relay_until_end(struct child *child, const sigset_t *relayed, void (*poll)(void *),
                           void *argument)
{
    const struct timespec pause = {0, 4 * NS_PER_MS};
    int status = 0;
    siginfo_t info;

    while (wait4(child->pid, &status, WNOHANG, &child->usage) == 0) {
        /* One from the kernel, such as Ctrl-C, has gone to the whole foreground job already. */
        if (sigtimedwait(relayed, &info, poll != NULL ? &pause : NULL) > 0 && info.si_code <= 0 &&
            info.si_pid != child->pid)
            kill(child->pid, info.si_signo);
        if (poll != NULL)
            poll(argument);
    }
    return status;
}

static struct child run(char **command, const char *pid_variable, void (*poll)(void *),
                        void *argument)
{
    const sigset_t relayed = relayed_signals();
    struct child child = {.pid = -1, .status = EXIT_OWN_FAILURE};
    int failure_pipe[2], code = 0;
    sigset_t inherited;

    /* If it were ignored, there would be no status to wait for. */
    const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &relayed, &inherited);
    if (pipe2(failure_pipe, O_CLOEXEC) == 0)
        child.pid = fork();
    if (child.pid < 0) {
        complain("cannot start a process: %s", strerror(errno));
        return child;
    }
    if (child.pid == 0) {
        (void)signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        become(command, pid_variable, failure_pipe[1]);
    }

    close(failure_pipe[1]);
    child.ran = read(failure_pipe[0], &code, sizeof code) <= 0;
    close(failure_pipe[0]);
    if (!child.ran)
        complain("cannot run '%s': %s", command[0], strerror(code));
    const int status = relay_until_end(&child, &relayed, poll, argument);
    child.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child.status = child.signal != 0 ? 128 + child.signal : WEXITSTATUS(status);
    return child;
}

struct child run_child(char **command, const char *pid_variable)
{
    return run(command, pid_variable, NULL, NULL);
}

struct child run_child_polling(char **command, void (*poll)(void *argument), void *argument)
{
    return run(command, NULL, poll, argument);
}
