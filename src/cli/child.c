#include "src/cli/child.h"

#include "src/cli/tool.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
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

__attribute__((noreturn)) static void become(char **command, const char *pid_variable, int line)
{
    char pid[16];

    (void)snprintf(pid, sizeof pid, "%d", getpid());
    if (pid_variable == NULL || setenv(pid_variable, pid, 1) == 0)
        execvp(command[0], command);
    const int code = errno;
    _exit(write(line, &code, sizeof code) > 0 && code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Takes one change, if there is any. Returns whose it was, or 0; -1 if there is no child. */
static pid_t take_change(struct child *child, const struct child_watcher *watcher, int *status)
{
    siginfo_t info = {0};

    if (watcher->changed == NULL)
        return wait4(child->pid, status, WNOHANG, &child->usage);
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return -1;
    if (info.si_pid == 0)
        return 0;
    const bool stopped = info.si_code == CLD_TRAPPED;
    const pid_t tid = info.si_pid;

    /* Some stops must be taken before the thread can be resumed. It may have been killed since. */
    if (stopped && waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL) != 0)
        info.si_pid = 0;
    if (info.si_pid != 0)
        watcher->changed(&info, watcher->argument);
    *status = SIGTRAP << 8 | 0x7f; /* as wait4() says of a stop */
    if (!stopped)
        wait4(tid, status, __WALL, tid == child->pid ? &child->usage : NULL);
    return tid;
}

/* Sleeping until there is something to do keeps the tool from preempting the command. */
static void wait_for_work(int signals_fd, const struct child_watcher *watcher)
{
    struct pollfd fds[] = {{signals_fd, POLLIN, 0},
                           {watcher->poll != NULL ? watcher->fd : -1, POLLIN, 0}};
    const int retry_ms = 10;

    poll(fds, COUNT_OF(fds), signals_fd >= 0 ? -1 : retry_ms);
}

static int relay_until_end(struct child *child, const sigset_t *relayed,
                           const struct child_watcher *watcher)
{
    const int signals_fd = signalfd(-1, relayed, SFD_CLOEXEC);
    const struct timespec no_time = {0, 0};
    int status = 0;
    siginfo_t info;

    for (pid_t changed; (changed = take_change(child, watcher, &status)) >= 0;) {
        if (changed == child->pid && !WIFSTOPPED(status))
            break;
        if (changed == 0)
            wait_for_work(signals_fd, watcher);
        /* One from the kernel, such as Ctrl-C, has gone to the whole foreground job already. */
        if (sigtimedwait(relayed, &info, &no_time) > 0 && info.si_code <= 0 &&
            info.si_pid != child->pid)
            kill(child->pid, info.si_signo);
        if (watcher->poll != NULL)
            watcher->poll(watcher->argument);
    }
    if (signals_fd >= 0)
        close(signals_fd);
    return status;
}

/* The child waits for a byte on the line, and sends back the errno of an exec that fails. */
static struct child run(char **command, const char *pid_variable,
                        const struct child_watcher *watcher)
{
    const sigset_t relayed = relayed_signals();
    struct child child = {.pid = -1, .status = EXIT_OWN_FAILURE};
    int line[2], code = 0;
    sigset_t inherited;

    /* If it were ignored, there would be no status to wait for. */
    const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &relayed, &inherited);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) == 0)
        child.pid = fork();
    if (child.pid < 0) {
        complain("cannot start a process: %s", strerror(errno));
        return child;
    }
    if (child.pid == 0) {
        close(line[0]);
        if (read(line[1], &code, 1) != 1)
            _exit(EXIT_OWN_FAILURE);
        (void)signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        become(command, pid_variable, line[1]);
    }

    close(line[1]);
    const bool may_run = watcher->forked == NULL || watcher->forked(child.pid, watcher->argument);
    if (!may_run || send(line[0], "", 1, MSG_NOSIGNAL) != 1)
        shutdown(line[0], SHUT_WR);
    const int status = relay_until_end(&child, &relayed, watcher);
    child.ran = may_run && read(line[0], &code, sizeof code) <= 0;
    close(line[0]);
    if (may_run && !child.ran)
        complain("cannot run '%s': %s", command[0], strerror(code));
    child.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child.status = child.signal != 0 ? 128 + child.signal : WEXITSTATUS(status);
    return child;
}

struct child run_child(char **command, const char *pid_variable)
{
    return run(command, pid_variable, &(struct child_watcher){0});
}

struct child run_watched_child(char **command, const struct child_watcher *watcher)
{
    return run(command, NULL, watcher);
}
