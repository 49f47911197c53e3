#include "src/symbols/carried_helper.h"

#include "src/kern_iface/seccomp.h"
#include "src/kern_iface/sys.h"
#include "src/symbols/helper_answers.h"
#include "src/symbols/helper_history.h"
#include "src/symbols/hidden_child.h"
#include "src/symbols/sandbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U /* since Linux 6.3 */
#endif

#define CPU_LIMIT_NS (30 * NS_PER_S) /* of one helper */

static_assert((int)HELPER_QUESTION_FD == FIRST_PASSED_FD &&
                  HELPER_END_OF_FDS == FIRST_PASSED_FD + MAX_PASSED_FDS,
              "the helper finds its descriptors where they are put");

/* The build makes these of src/symbols/helper/. */
extern const unsigned char pmcsdk_helper_image[];
extern const size_t pmcsdk_helper_image_bytes;

static char *environment[2];

/* ---- Starting ---- */

/* The helper gets this one variable, so that it finds the libdw that the host would. */
void pmcsdk_helper_prepare(void)
{
    static const char name[] = "LD_LIBRARY_PATH=";
    static struct arena arena;
    const char *path = environment[0] == NULL ? secure_getenv("LD_LIBRARY_PATH") : NULL;
    char *variable = path != NULL ? ARENA_NEW(&arena, char, sizeof name + strlen(path)) : NULL;

    if (variable != NULL) {
        stpcpy(stpcpy(variable, name), path);
        environment[0] = variable;
    }
}

/* Returns the descriptor of a file in memory with those contents, or -errno. */
static int memory_file(const void *data, size_t bytes, unsigned flags)
{
    const long fd = SYS(memfd_create, "pmcsdk-lines", MFD_CLOEXEC | flags);

    for (size_t done = 0; fd >= 0 && done < bytes;) {
        const long written = SYS(write, fd, (const char *)data + done, bytes - done);

        if (written <= 0) {
            SYS(close, fd);
            return written < 0 ? (int)written : -EIO;
        }
        done += (size_t)written;
    }
    return (int)fd;
}

/* With vm.memfd_noexec, a file is executable only if it is asked to be. Older kernels refuse the
 * request, and do not need it. */
static int open_program(void)
{
    const int fd = memory_file(pmcsdk_helper_image, pmcsdk_helper_image_bytes, MFD_EXEC);
    return fd == -EINVAL ? memory_file(pmcsdk_helper_image, pmcsdk_helper_image_bytes, 0) : fd;
}

static int start_helper(struct hidden_child *child, const struct open_queries *asked, int elf_fd,
                        int answers_fd)
{
    static char *const arguments[] = {"pmcsdk-lines", NULL};
    const int question_fd = memory_file(asked->addresses, asked->count * sizeof(uint64_t), 0);

    if (question_fd < 0)
        return question_fd;
    const struct hidden_program program = {
        open_program(), arguments, environment, {question_fd, elf_fd, answers_fd}};
    const int result = program.fd >= 0 ? pmcsdk_hidden_child_start(child, &program) : program.fd;

    if (program.fd >= 0)
        SYS(close, program.fd);
    SYS(close, question_fd);
    return result;
}

/* ---- Running ---- */

struct run {
    struct hidden_child child;
    uid_t uid; /* ours, at its start */
    uint64_t charged_ns;
};

static void charge_up_to(struct run *run, uint64_t cpu_ns)
{
    pmcsdk_helper_history_add_cpu(excess(cpu_ns, run->charged_ns));
    run->charged_ns = max_u64(run->charged_ns, cpu_ns);
}

/* A host that drops root must not be left sharing its memory with a go-between that is root. And
 * one that is about to add a seccomp filter is waiting for us to finish. */
static bool may_go_on(void *argument, uint64_t cpu_ns)
{
    struct run *run = argument;

    charge_up_to(run, cpu_ns);
    if (getuid() != run->uid || !pmcsdk_risky_call_begin())
        return false;
    pmcsdk_risky_call_end();
    return true;
}

static int converse(struct run *run, struct lookup *lookup, const struct open_queries *asked,
                    int elf_fd)
{
    int ends[2] = {-1, -1};
    int result = (int)SYS(pipe2, ends, O_CLOEXEC);

    if (result != 0)
        return result;
    result = start_helper(&run->child, asked, elf_fd, ends[1]);
    SYS(close, ends[1]);
    if (result == 0) {
        struct helper_pipe pipe = {.fd = ends[0],
                                   .pid = run->child.pid,
                                   .cpu_limit_ns = CPU_LIMIT_NS,
                                   .may_go_on = may_go_on,
                                   .argument = run};

        result = pmcsdk_take_helper_answers(lookup, asked, &pipe);
        pmcsdk_hidden_child_end(&run->child);
    }
    SYS(close, ends[0]);
    charge_up_to(run, run->child.cpu_ns);
    return result;
}

static bool has_any_answer(const struct lookup *lookup, const struct open_queries *asked)
{
    for (size_t i = 0; i < asked->count; i++)
        if (lookup->progress[asked->indices[i]] == LINES_READ)
            return true;
    return false;
}

static int run_helper(struct lookup *lookup, const struct open_queries *asked,
                      const struct elf_file *file, struct error *why)
{
    struct run run = {.uid = getuid()};
    const int result = converse(&run, lookup, asked, file->fd);

    /* One that was only slow has left less for the next. */
    if (result == -ETIMEDOUT && !has_any_answer(lookup, asked))
        pmcsdk_helper_history_add_hang(file->file_hash);
    lookup->lacks_zstd = result == -EPIPE && WIFEXITED(run.child.wait_status) &&
                         WEXITSTATUS(run.child.wait_status) == HELPER_LACKS_ZSTD;
    return result == 0 ? 0 : pmcsdk_explain_helper_failure(result, run.child.wait_status, why);
}

int pmcsdk_helper_ask(struct lookup *lookup, const struct elf_file *file, struct error *why)
{
    const struct open_queries asked = pmcsdk_lookup_open_queries(lookup, LINES_READ);

    if (asked.count == 0)
        return 0;
    if (pmcsdk_helper_history_has_hang(file->file_hash))
        return pmcsdk_explain_helper_failure(-ETIMEDOUT, 0, why);

    /* The check comes second, so that no filter can be added between it and the calls. */
    const bool has_begun = pmcsdk_risky_call_begin();
    int result = pmcsdk_sandbox_check(why);
    if (result == 0)
        result = has_begun ? run_helper(lookup, &asked, file, why)
                           : pmcsdk_explain_helper_failure(-ECANCELED, 0, why);
    if (has_begun)
        pmcsdk_risky_call_end();
    return result;
}
