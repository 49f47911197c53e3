#include "src/symbols/hidden_child.h"

#include "src/kern_iface/seccomp.h"
#include "src/kern_iface/sys.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (16 * KIB)
#define RECHECK_NS (100 * NS_PER_MS)

enum stage { STAGE_STARTING, STAGE_RUNNING, STAGE_ENDING };

/* libc's clone(), by the name that no sanitizer stands in front of. */
#if LIBC_IS_MUSL
#define __clone clone
#else
int __clone(int (*body)(void *argument), void *stack, int flags, void *argument, ...);
#endif

/* Code for the two new processes. They share our memory and even our thread-local data, on stacks
 * that no sanitizer knows. So they make only raw system calls. */
#define IN_SHARED_MEMORY __attribute__((no_sanitize("address", "thread", "undefined")))

IN_SHARED_MEMORY static void set_stage(struct hidden_child *child, enum stage stage)
{
    STORE(child->stage, stage, RELEASE); /* pairs with the loads of the other process */
    SYS(futex, &child->stage, FUTEX_WAKE_PRIVATE, 1);
}

/* False if the parent is gone already. */
IN_SHARED_MEMORY static bool die_with(pid_t parent)
{
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    return SYS(getppid, 0) == parent;
}

/* ---- The program, until its execve() ---- */

enum { PROGRAM_FD = FIRST_PASSED_FD + MAX_PASSED_FDS };

/* All are first moved out of the way, since one may have the number that another is to get. */
IN_SHARED_MEMORY static long arrange_descriptors(const struct hidden_program *program)
{
    long moved[MAX_PASSED_FDS + 1];

    for (int i = 0; i <= MAX_PASSED_FDS; i++) {
        moved[i] = SYS(fcntl, i < MAX_PASSED_FDS ? program->passed_fds[i] : program->fd,
                       F_DUPFD_CLOEXEC, PROGRAM_FD + 1);
        if (moved[i] < 0)
            return moved[i];
    }
    for (int i = 0; i <= MAX_PASSED_FDS; i++) {
        const long result =
            SYS(dup3, moved[i], FIRST_PASSED_FD + i, i < MAX_PASSED_FDS ? 0 : O_CLOEXEC);
        if (result < 0)
            return result;
    }
    for (int fd = 0; fd < FIRST_PASSED_FD; fd++)
        SYS(close, fd);
    SYS(close_range, PROGRAM_FD + 1, ~0U, 0);
    return 0;
}

IN_SHARED_MEMORY static int become_program(void *argument)
{
    struct hidden_child *child = argument;
    const struct hidden_program *program = child->program;
    long result = die_with(child->go_between) ? arrange_descriptors(program) : -ESRCH;

    /* Or root would get back the capabilities that it has dropped. But where the real and the
     * effective user differ, this would make the kernel go back to the real one. */
    if (child->has_one_user)
        SYS(prctl, PR_SET_NO_NEW_PRIVS, 1);
    if (result == 0 && child->exec_path[0] != '\0')
        result = SYS(execve, child->exec_path, program->arguments, program->environment);
    else if (result == 0)
        result =
            SYS(execveat, PROGRAM_FD, "", program->arguments, program->environment, AT_EMPTY_PATH);
    child->start_result = (int)result;
    return 1;
}

/* ---- The go-between ---- */

/* If the host ignores SIGCHLD, the kernel would reap the program at once, and its pid could be
 * another's by the time that we kill it. On every CPU, all zeros is the default action. */
IN_SHARED_MEMORY static void restore_sigchld(void)
{
    static const uint64_t default_action[4];
    SYS(rt_sigaction, SIGCHLD, default_action, NULL, sizeof(signal_set));
}

IN_SHARED_MEMORY static int go_between(void *argument)
{
    static const struct timespec recheck = {0, RECHECK_NS};
    struct hidden_child *child = argument;

    if (!die_with(child->host))
        return 1;
    restore_sigchld();
    const pid_t pid = __clone(become_program, child->stacks + STACK_BYTES,
                              CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    child->pid = pid;
    if (pid < 0)
        child->start_result = -EAGAIN;
    set_stage(child, STAGE_RUNNING);
    /* The signal of the host's death does not come if the host has changed its ids. */
    while (LOAD(child->stage, ACQUIRE) == STAGE_RUNNING && SYS(getppid, 0) == child->host)
        SYS(futex, &child->stage, FUTEX_WAIT_PRIVATE, STAGE_RUNNING, &recheck);
    if (pid > 0) {
        SYS(kill, pid, SIGKILL);
        SYS(wait4, pid, &child->wait_status, 0, NULL);
    }
    return 0;
}

/* ---- The host ---- */

/* Returns whether the go-between is gone. A host that waits with __WALL may have reaped it. */
static bool reap(struct hidden_child *child, int flags)
{
    struct rusage usage = {0};
    long result = -EINTR;

    while (result == -EINTR)
        result = SYS(wait4, child->go_between, NULL, flags | __WCLONE, &usage);
    if (result <= 0 && result != -ECHILD)
        return false;
    child->cpu_ns = ns_of_timeval(usage.ru_utime) + ns_of_timeval(usage.ru_stime);
    return true;
}

/* It sends no signal when it ends, and a debugger does not take it for a thread. It shares our
 * descriptors, so that it keeps none of the host's open. */
static int start_go_between(struct hidden_child *child)
{
    const int flags = CLONE_VM | CLONE_FILES | CLONE_UNTRACED | CLONE_PARENT_SETTID;
    const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);
    const int result =
        __clone(go_between, child->stacks + 2 * STACK_BYTES, flags, child, &child->go_between) > 0
            ? 0
            : -errno;

    sys_mask(SIG_SETMASK, mask);
    return result;
}

int pmcsdk_hidden_child_start(struct hidden_child *child, const struct hidden_program *program)
{
    *child = (struct hidden_child){.program = program,
                                   .has_one_user = getuid() == geteuid(),
                                   .host = sys_getpid(),
                                   .stacks = sys_map(2 * STACK_BYTES)};
    if (child->stacks == NULL)
        return -ENOMEM;
    /* execveat() needs no /proc. But a filter has surely allowed execve(), or we would not run. */
    if (pmcsdk_seccomp_is_on())
        (void)snprintf(child->exec_path, sizeof child->exec_path, "/proc/self/fd/%d", PROGRAM_FD);

    int result = start_go_between(child);
    if (result != 0) {
        sys_unmap(child->stacks, 2 * STACK_BYTES);
        return result;
    }
    while (LOAD(child->stage, ACQUIRE) == STAGE_STARTING) {
        /* If it was killed, its own child may be on its stack for a moment yet, so that stays. */
        if (reap(child, WNOHANG))
            return -ESRCH;
        sys_wait(&child->stage, STAGE_STARTING, RECHECK_NS);
    }
    result = child->start_result;
    if (result != 0)
        pmcsdk_hidden_child_end(child);
    return result;
}

void pmcsdk_hidden_child_end(struct hidden_child *child)
{
    set_stage(child, STAGE_ENDING);
    if (reap(child, 0))
        sys_unmap(child->stacks, 2 * STACK_BYTES);
}
