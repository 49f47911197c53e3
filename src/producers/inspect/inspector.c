#include "src/producers/inspect/inspector.h"

#include "src/capture/lifetimes.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/peek.h"
#include "src/producers/inspect/lock_calls.h"
#include "src/unwind/learn.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* Numbers that are left for files which are open only for a moment. */
enum { SPARE_DESCRIPTORS = 4 };

/* ---- Files ---- */

static int open_file(const struct inspector *inspector, struct thread_file *file, pid_t tid,
                     const char *name)
{
    if (!file->is_open) {
        file->fd = inspector->may_open_files ? pmcsdk_proc_open_thread_file(tid, name) : -EBADF;
        file->is_open = file->fd >= 0;
    }
    return file->is_open ? 0 : file->fd;
}

void pmcsdk_inspect_close(struct thread_file *file)
{
    if (file->is_open)
        SYS(close, file->fd);
    file->is_open = false;
}

/* process_vm_readv() would do, but a seccomp filter may kill for it. */
static size_t read_memory(const struct memory_reader *reader, void *out, uintptr_t address,
                          size_t bytes)
{
    const struct thread_file *file = &((const struct inspector *)reader)->memory_file;

    return file->is_open ? pmcsdk_proc_read_memory(file->fd, out, address, bytes)
                         : pmcsdk_peek(out, address, bytes);
}

struct inspector *pmcsdk_inspector_new(bool may_open_files)
{
    struct inspector *inspector = sys_map(sizeof *inspector);

    if (inspector == NULL)
        return NULL;
    SYS(madvise, inspector, sizeof *inspector, MADV_DONTFORK);
    inspector->memory.read = read_memory;
    inspector->may_open_files = may_open_files;
    open_file(inspector, &inspector->memory_file, sys_gettid(), "mem");
    return inspector;
}

void pmcsdk_inspector_free(struct inspector *inspector)
{
    if (inspector == NULL)
        return;
    pmcsdk_inspect_close(&inspector->memory_file);
    sys_unmap(inspector, sizeof *inspector);
}

/* The limit on descriptors holds for each table. */
static void close_if_scarce(struct thread_file *file)
{
    struct rlimit limit;

    if (file->is_open && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        (rlim_t)file->fd + SPARE_DESCRIPTORS >= limit.rlim_cur)
        pmcsdk_inspect_close(file);
}

void pmcsdk_inspect_open(struct inspector *inspector, struct thread_file *file, pid_t tid)
{
    if (!file->is_open && open_file(inspector, file, tid, "syscall") == 0)
        close_if_scarce(file);
}

/* As pmcsdk_proc_read_wait(). Without that file, a thread still shows whether it is runnable. */
static int read_wait(struct inspector *inspector, struct thread_file *kept_file, pid_t tid)
{
    struct thread_file brief_file = {.is_open = false};
    struct thread_file *file = kept_file != NULL ? kept_file : &brief_file;
    const bool was_open = file->is_open;
    int result = open_file(inspector, file, tid, "syscall");

    if (result == 0)
        result = pmcsdk_proc_read_wait(file->fd, &inspector->wait);
    if (result == -ESRCH /* a new thread may have its id */ || kept_file == NULL)
        pmcsdk_inspect_close(file);
    if (!was_open)
        close_if_scarce(file);
    return result != 0 && result != -EAGAIN && inspector->may_open_files &&
                   pmcsdk_proc_is_runnable(tid)
               ? -EAGAIN
               : result;
}

bool pmcsdk_inspect_is_woken(struct inspector *inspector, struct thread_file *file, pid_t tid)
{
    return read_wait(inspector, file, tid) == -EAGAIN;
}

void pmcsdk_inspect_explain(const struct inspector *inspector, struct error *why)
{
    if (!inspector->may_open_files)
        pmcsdk_fail(why, 0, "close_range() failed; allow that call");
    else if (inspector->failure == -EACCES && SYS(prctl, PR_GET_DUMPABLE) != 1)
        pmcsdk_fail(why, 0,
                    "the process is not dumpable, so it may not open /proc/self/task/TID/syscall, "
                    "and they began before that or are in no function of libc's that we wrap; with "
                    "'wall', start the threads before it changes its ids");
    else if (inspector->failure == -ENOENT && pmcsdk_proc_thread_count() == 0)
        pmcsdk_fail(why, 0, "/proc cannot be read; mount it");
    else
        pmcsdk_fail(why, 0, "cannot read /proc/self/task/TID/syscall: %s",
                    pmcsdk_errno_text(-inspector->failure));
}

/* ---- Stacks ---- */

static bool has_run(struct inspector *inspector)
{
    return inspector->has_run |=
           inspector->tid != 0 &&
           sys_clock_ns(thread_cpu_clock(inspector->tid)) != inspector->cpu_ns;
}

/* The unwinder never sees bytes that were read after the thread had run. */
static void copy_more(struct stack_view *view, uintptr_t address)
{
    struct inspector *inspector = (void *)((char *)view - offsetof(struct inspector, view));
    const uintptr_t end = round_up(address + MIN_PAGE_BYTES / 2, MIN_PAGE_BYTES);

    if (address < view->start || end - view->start > sizeof inspector->copy || view->bytes == 0)
        *view = (struct stack_view){address, 0, (uintptr_t)inspector->copy - address, copy_more};
    const uintptr_t from = view->start + view->bytes;
    if (inspector->has_run || end <= from)
        return;
    const size_t bytes =
        read_memory(&inspector->memory, (char *)inspector->copy + view->bytes, from, end - from);
    view->bytes += has_run(inspector) ? 0 : bytes;
}

static void begin_look(struct inspector *inspector, pid_t tid, uint64_t cpu_ns)
{
    struct sighting *sighting = &inspector->sighting;

    inspector->tid = tid;
    inspector->cpu_ns = cpu_ns;
    inspector->has_run = false;
    inspector->failure = 0;
    inspector->view = (struct stack_view){.move = copy_more};
    sighting->state = SAMPLE_WAITING;
    sighting->stop = UNWIND_NO_RULE;
    sighting->stack.depth = 0;
    sighting->sp = 0;
    sighting->sampled_ticks = 0;
    sighting->wait = (struct lock_wait){AWAITS_NO_LOCK, {0, 0}, false};
}

static void unwind_from(struct inspector *inspector, uintptr_t pc, uintptr_t sp)
{
    copy_more(&inspector->view, sp);
    if (!inspector->has_run)
        inspector->sighting.stop = pmcsdk_unwind_stopped(
            pmcsdk_rules, &inspector->view, &inspector->memos, pc, sp, &inspector->sighting.stack);
}

static void unwind_wait(struct inspector *inspector)
{
    const struct thread_wait *wait = &inspector->wait;
    uint32_t code = 0;

    if (ARCH_MODES > 1)
        inspect_word(inspector, wait->pc - sizeof code, &code);
    unwind_from(inspector, wait->pc | ARCH_MODE_AFTER(code), wait->sp);
    inspector->sighting.wait = pmcsdk_lock_of_futex(wait, &inspector->sighting.stack);
}

/* The stack of the call that our wrapper has noted, with libc's function as its leaf. */
static void unwind_place(struct inspector *inspector, const struct wait_place *place)
{
    struct stack *stack = &inspector->sighting.stack;

    unwind_from(inspector, place->pc, place->sp);
    stack->depth = (uint32_t)min_u64(stack->depth + 1, MAX_FRAMES);
    memmove(stack->frames + 1, stack->frames, (stack->depth - 1) * sizeof *stack->frames);
    stack->frames[0] = place->function;
    inspector->sighting.wait = pmcsdk_lock_of_object((enum awaited)place->awaited, place->object);
}

static struct wait_place place_of(const struct thread_state *thread)
{
    const uintptr_t function = LOAD(thread->wait.function, ACQUIRE); /* pairs with the wrapper */

    return (struct wait_place){function, LOAD(thread->wait.pc, RELAXED),
                               LOAD(thread->wait.sp, RELAXED), LOAD(thread->wait.object, RELAXED),
                               LOAD(thread->wait.awaited, RELAXED)};
}

/* The kernel does not say where a thread was preempted. Its last sample is a fair guess, if it has
 * neither been seen waiting since, nor changed its scope. */
READS_HOST_MEMORY static void borrow_last_stack(struct sighting *sighting,
                                                const struct thread_state *thread,
                                                uint64_t waited_ticks)
{
    const struct lifetime *lifetime = lifetime_at(thread->index);
    const volatile struct stack *stack = &thread->stack;

    sighting->stop = UNWIND_ROOT;
    if (LOAD(thread->in_handler, ACQUIRE) || !LOAD(lifetime->has_whole_stack, RELAXED) ||
        LOAD(lifetime->sample_ticks, RELAXED) <= waited_ticks ||
        LOAD(lifetime->sample_path, RELAXED) != sighting->context.scope_path)
        return;
    sighting->sampled_ticks = LOAD(lifetime->sample_ticks, RELAXED);
    sighting->stack.depth = (uint32_t)min_u64(stack->depth, MAX_FRAMES);
    for (uint32_t i = 0; i < sighting->stack.depth; i++)
        sighting->stack.frames[i] = stack->frames[i];
}

const struct sighting *pmcsdk_inspect_thread(struct inspector *inspector, struct inspection what)
{
    struct thread_state *thread = what.thread;
    struct sighting *sighting = &inspector->sighting;
    const int result = read_wait(inspector, what.file, thread->tid);

    begin_look(inspector, thread->tid, what.cpu_ns);
    sighting->state = result == -EAGAIN ? SAMPLE_RUNNABLE : SAMPLE_WAITING;
    /* A thread that is on a CPU is not worth the cache lines that this would take from it. */
    if (result == -ESRCH || (result == -EAGAIN && has_run(inspector)))
        return NULL;
    const struct wait_place place = result != -EAGAIN ? place_of(thread) : (struct wait_place){0};
    const bool may_be_endless =
        result != 0 || (inspector->wait.futex != 0 && !inspector->wait.has_timeout);
    const bool skips_stack =
        what.need == NEEDS_NO_STACK || (what.need == NEEDS_ENDLESS_LOCK_WAIT && !may_be_endless);

    sighting->sp = result == 0 ? inspector->wait.sp : place.sp;
    pmcsdk_sample_context_of(&thread->scopes, sighting->sp, &sighting->context);
    if (!skips_stack && (result == 0 || place.function != 0)) {
        if (result == 0)
            unwind_wait(inspector);
        else
            unwind_place(inspector, &place);
        return inspector->has_run ? NULL : sighting;
    }
    if (result == -EAGAIN && !skips_stack)
        borrow_last_stack(sighting, thread, what.waited_ticks);
    else if (!skips_stack && LOAD(thread->life, RELAXED) == THREAD_LIVE)
        inspector->failure = result;
    return has_run(inspector) ? NULL : sighting;
}

int pmcsdk_inspect_blocked(struct inspector *inspector, pid_t tid)
{
    begin_look(inspector, tid, sys_clock_ns(thread_cpu_clock(tid)));
    const int result = read_wait(inspector, NULL, tid);

    if (result == 0)
        unwind_wait(inspector);
    return inspector->has_run ? -EAGAIN : result;
}

/* ---- A thread that stands still in our handler ---- */

struct stopped_job {
    struct inspector *inspector;
    struct registers registers;
};

/* A call through a bad pointer has left nothing but its return address. */
static void leave_missing_function(struct stopped_job *job)
{
    struct stack *stack = &job->inspector->sighting.stack;
    uintptr_t *value = job->registers.value, caller = value[ARCH_LINK];

    if (!ARCH_HAS_LINK && !pmcsdk_stack_view_read(&job->inspector->view, value[ARCH_SP], &caller))
        return;
    stack->frames[stack->depth++] = value[ARCH_PC];
    value[ARCH_SP] += ARCH_HAS_LINK ? 0 : sizeof caller;
    value[ARCH_PC] = arch_call_address(caller);
}

static void unwind_stopped(void *argument)
{
    struct stopped_job *job = argument;
    struct sighting *sighting = &job->inspector->sighting;

    if (!pmcsdk_page_is_readable(job->registers.value[ARCH_PC]))
        leave_missing_function(job);
    sighting->stop = pmcsdk_unwind_slowly(pmcsdk_rules, &job->inspector->view, &job->registers,
                                          pmcsdk_steady_ticks(), &sighting->stack);
}

const struct sighting *pmcsdk_inspect_stopped(struct inspector *inspector,
                                              struct thread_state *thread,
                                              const struct registers *registers)
{
    struct sighting *sighting = &inspector->sighting;

    begin_look(inspector, 0, 0);
    sighting->state = SAMPLE_RUNNING;
    sighting->sp = registers->value[ARCH_SP];
    sighting->context.labels.bytes = 0;
    if (thread != NULL)
        pmcsdk_sample_context_of(&thread->scopes, sighting->sp, &sighting->context);
    pmcsdk_address_map_pinned(unwind_stopped, &(struct stopped_job){inspector, *registers});
    return sighting;
}
