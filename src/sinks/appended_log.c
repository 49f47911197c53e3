#include "src/sinks/appended_log.h"

#include "src/base/warnings.h"
#include "src/kern_iface/own_thread.h"
#include "src/model/timeline.h"
#include "src/sinks/log_failures.h"
#include "src/sinks/log_limit.h"
#include "src/sinks/log_records.h"
#include "src/sinks/log_spool.h"
#include "src/symbols/name_epoch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A young process is logged more often, so that one that is killed early still shows something. */
#define SHORTEST_ROUND_NS (50 * NS_PER_MS)
#define LONGEST_ROUND_NS NS_PER_S
#define FIRST_LINES_NS (2 * NS_PER_S)

/* The pause between two searches for names, as a multiple of the CPU time of the last. New
 * addresses come for hours, and each search for lines reads the debug information again. */
enum { NAMING_PAUSE = 200, LINES_PAUSE = 1000 };

enum state { LOG_OFF, LOG_RUNNING, LOG_CLOSING, LOG_CLOSED };

/* Guards everything below but the file, which is the thread's. It comes after the dumps' lock and
 * before the collector's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool has_clock;

/* Before anybody waits. musl has no pthread_cond_clockwait(). */
static void give_clock_to_condition(void)
{
    pthread_condattr_t attributes;

    if (EXCHANGE(has_clock, true, RELAXED))
        return;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

static struct {
    enum state state;
    bool waits_for_data; /* most children only execute something, and would leave empty files */
    bool is_command;     /* of `pmcsdk record`, which has a report even without data */
    bool is_mid_stream;  /* log_file_is_mid_stream(), as of the last write */
    bool (*seal)(void);
    bool (*add_workers)(struct epoch *epoch, bool wants_now);

    struct log_records records;
    struct buffer outgoing;
    size_t sent_bytes; /* of `outgoing` */
    bool lacks_memory; /* for its last epoch */
    bool was_rewound;
    int failure; /* of the last write */
    struct log_failures failures;
    uint64_t flushes_asked, flushes_done;
    uint64_t start_ns, round_due_ns, names_due_ns, lines_due_ns;

    struct own_thread thread;
    bool has_thread, has_settled, must_leave;
    bool puts_off_thread;    /* until the service thread's first round */
    bool shares_descriptors; /* the file's is in the host's table */
    struct log_file file;
    char spool[PATH_MAX / 2]; /* or "" */

    /* Like the file, these outlast a stop if the profile goes on. */
    struct log_limit limit;
    uint64_t closed_generation; /* of the history */
} logging = {.file = {.fd = -1}};

static void begin_again(void)
{
    pmcsdk_log_records_begin_again(&logging.records);
    logging.round_due_ns = 0;
}

/* ---- Making records ---- */

/* A command that cannot be sampled needs a report that says why, however it ends. */
static bool has_data(const struct epoch *epoch)
{
    return epoch->stacks.count + epoch->scopes.count + epoch->nows.count != 0 ||
           timeline_length(epoch) != 0 ||
           (logging.is_command && pmcsdk_warning(WARN_SAMPLE_SIGNAL) != NULL);
}

/* False if there is no memory. */
static bool add_sealed_epochs(const struct epoch *now)
{
    if (logging.add_workers != NULL && logging.records.window.generation == 0)
        logging.records.window.whose = OF_TREE;
    if (!pmcsdk_log_records_take(&logging.records) ||
        (logging.add_workers != NULL &&
         !logging.add_workers(logging.records.window.taken, now != NULL)))
        return false;
    if (now != NULL)
        pmcsdk_epoch_merge_nows(logging.records.window.taken, now);
    logging.waits_for_data &= !has_data(logging.records.window.taken);
    return logging.waits_for_data || pmcsdk_log_records_add(&logging.records);
}

/* While a write fails, no more is queued behind it. */
static void make_round(void)
{
    if (logging.state == LOG_RUNNING && logging.failure == 0 && logging.seal())
        add_sealed_epochs(NULL);
    if (logging.waits_for_data && !logging.file.is_spooled)
        pmcsdk_log_check_path(&logging.failures, logging.file.path);

    const uint64_t now = sys_now_ns();
    logging.round_due_ns =
        now + min_u64(max_u64((now - logging.start_ns) / 8, SHORTEST_ROUND_NS), LONGEST_ROUND_NS);
}

/* Under `pmcsdk record`, the tool names the system's code once for all short processes. A young
 * process names only the code whose files may be gone by then. */
static bool leaves_names_to_tool(void)
{
    return logging.file.is_spooled && sys_now_ns() - logging.start_ns < FIRST_LINES_NS;
}

/* Lets go of the lock meanwhile. Returns the CPU time that it took. */
static uint64_t add_names(bool with_lines)
{
    const uint64_t before_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t helpers_ns = pmcsdk_symbols_helper_cpu_ns();
    struct log_names names =
        pmcsdk_log_records_unnamed(&logging.records, with_lines, !leaves_names_to_tool());
    struct error shortfall; /* which `pmcsdk report` can mend, so the log need not have it */

    if (names.epoch == NULL)
        return 0;
    pthread_mutex_unlock(&lock);
    pmcsdk_name_epoch(names.epoch, with_lines ? FIND_LINES : FIND_FUNCTIONS, false, &shortfall);
    pthread_mutex_lock(&lock);
    pmcsdk_log_records_add_names(&logging.records, &names);
    return sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns +
           (with_lines ? pmcsdk_symbols_helper_cpu_ns() - helpers_ns : 0);
}

/* From the symbol tables alone, so that the log of a process that is killed has names too. In a
 * process's first seconds, the pause is shorter along with the rounds. */
static void name_new_functions(void)
{
    const uint64_t cost_ns = add_names(false), now = sys_now_ns();

    logging.names_due_ns =
        now + min_u64(NAMING_PAUSE * cost_ns, max_u64(4 * cost_ns, (now - logging.start_ns) / 8));
}

/* ---- Writing them ---- */

static int write_outgoing(struct log_file *file, bool may_unlock)
{
    const bool must_rewind = logging.records.replaces_all && !logging.is_mid_stream;
    size_t sent = logging.sent_bytes;

    logging.records.replaces_all = false;
    logging.was_rewound |= must_rewind;
    if (must_rewind || sent == logging.outgoing.size) {
        pmcsdk_buffer_free(&logging.outgoing);
        logging.outgoing = logging.records.pending;
        logging.records.pending = (struct buffer){0};
        sent = 0;
    }
    if (may_unlock)
        pthread_mutex_unlock(&lock);
    const int rewound = must_rewind ? pmcsdk_log_file_rewind(file) : 0;
    const int result = rewound != 0 || sent == logging.outgoing.size
                           ? rewound
                           : pmcsdk_log_file_append(file, logging.outgoing.data + sent,
                                                    logging.outgoing.size - sent, &sent);
    if (may_unlock)
        pthread_mutex_lock(&lock);
    logging.sent_bytes = sent;
    logging.is_mid_stream = log_file_is_mid_stream(file);
    if (rewound != 0 || result == -ESTALE) {
        begin_again();
        logging.sent_bytes = logging.outgoing.size;
        logging.was_rewound = true;
    }
    return result;
}

static bool has_unwritten(void)
{
    return logging.records.pending.size != 0 || logging.sent_bytes != logging.outgoing.size;
}

static void write_all(struct log_file *file, bool may_unlock)
{
    bool has_begun_again = false;

    logging.failure = 0;
    while (logging.failure == 0 && has_unwritten()) {
        logging.failure = write_outgoing(file, may_unlock);
        if (logging.failure == -ESTALE && logging.state == LOG_CLOSING && !has_begun_again) {
            has_begun_again = true; /* at once, since no round will follow */
            logging.lacks_memory = !add_sealed_epochs(NULL);
            add_names(false);
            pmcsdk_log_records_close(&logging.records);
            logging.failure = 0;
        }
        if (file->is_spooled && (logging.failure == -ENOSPC || logging.failure == -EDQUOT) &&
            pmcsdk_log_move_to_spare_spool(file, logging.spool)) {
            logging.failure = 0;
            logging.was_rewound = true;
        }
    }
    if (logging.failure == -ESTALE && logging.state == LOG_RUNNING)
        logging.failure = 0;
    if (file->is_spooled && (logging.failure == -ENOENT || pmcsdk_log_file_was_deleted(file))) {
        logging.state = LOG_OFF; /* the tool has ended before this process */
        pmcsdk_log_records_free(&logging.records);
    }
    pmcsdk_log_note_result(&logging.failures, file->path, logging.spool, logging.failure,
                           logging.state == LOG_RUNNING);
}

static void serve(void)
{
    const uint64_t flushes = logging.flushes_asked;

    if (sys_now_ns() >= logging.round_due_ns)
        make_round();
    write_all(&logging.file, true);
    logging.flushes_done = flushes;
    pthread_cond_broadcast(&changed);
}

/* ---- Shrinking the file while records keep coming ---- */

static bool keep_up_while_shrinking(void)
{
    pthread_mutex_lock(&lock);
    serve();
    const bool goes_on =
        logging.state == LOG_RUNNING && !logging.must_leave && !logging.was_rewound;

    pthread_mutex_unlock(&lock);
    return goes_on;
}

/* Where the file cannot be replaced, as after a drop of root, it begins again from the totals. */
static void keep_within_limit(void)
{
    struct log_file *file = &logging.file;
    const uint64_t bytes = log_file_bytes(file), open_log_bytes = logging.records.log_bytes;

    if (file->is_stream || has_unwritten() || bytes <= logging.limit.shrink_at_bytes ||
        bytes <= open_log_bytes)
        return;
    logging.was_rewound = false;
    pthread_mutex_unlock(&lock);
    const int result = pmcsdk_log_file_shrink(file, &logging.limit, open_log_bytes);

    pthread_mutex_lock(&lock);
    if (result != 0 && logging.state == LOG_RUNNING && !logging.was_rewound &&
        (result != -ECANCELED || bytes / 2 > logging.limit.shrink_at_bytes)) {
        begin_again();
        serve();
    }
    if (result != -ECANCELED)
        log_limit_allow_growth(&logging.limit, file);
}

/* ---- The thread ---- */

static void await_work(void)
{
    const struct timespec due = timespec_of(
        logging.state == LOG_RUNNING ? logging.round_due_ns : sys_now_ns() + LONGEST_ROUND_NS);

    if (!logging.must_leave && logging.flushes_asked == logging.flushes_done &&
        (logging.failure != 0 || logging.records.pending.size == 0))
        pthread_cond_timedwait(&changed, &lock, &due);
}

static void keep_logging(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    logging.shares_descriptors = !pmcsdk_log_file_take_private(&logging.file);
    logging.has_settled = true;
    pthread_cond_broadcast(&changed);
    while (!logging.must_leave) {
        serve();
        if (logging.state == LOG_RUNNING && logging.failure == 0)
            keep_within_limit();
        if (logging.state == LOG_RUNNING && logging.failure == 0 &&
            sys_now_ns() >= logging.names_due_ns)
            name_new_functions();
        await_work();
    }
    pmcsdk_log_file_close(&logging.file);
    logging.has_thread = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* The lock is held, and the file's descriptor, if it has one, is in the caller's table. */
static int start_thread(struct error *error)
{
    const int fd = logging.file.fd;

    give_clock_to_condition();
    logging.thread = (struct own_thread){.name = "pmcsdk-log", .body = keep_logging};
    logging.must_leave = logging.has_settled = logging.puts_off_thread = false;
    logging.shares_descriptors = true;
    const int result = pmcsdk_own_thread_start(&logging.thread);
    if (result != 0) {
        logging.thread.body = NULL;
        pmcsdk_log_file_close(&logging.file);
        return pmcsdk_fail(error, -result, "cannot start the thread that writes the log: %s",
                           pmcsdk_errno_text(-result));
    }
    logging.has_thread = true;
    while (fd >= 0 && !logging.has_settled)
        pthread_cond_wait(&changed, &lock);
    if (fd >= 0 && !logging.shares_descriptors)
        close(fd);
    return 0;
}

static void end_thread(void)
{
    pthread_mutex_lock(&lock);
    logging.must_leave = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    if (logging.thread.body != NULL)
        pmcsdk_own_thread_join(&logging.thread);
    logging.thread.body = NULL;
}

/* ---- The life cycle ---- */

static void clear_state(void)
{
    memset(&logging, 0, offsetof(__typeof__(logging), file));
}

int pmcsdk_logging_start(const struct log_settings *settings, struct error *error)
{
    const char *spool = settings->spool;

    pthread_mutex_lock(&lock);
    const bool goes_on = settings->goes_on && logging.file.was_made;
    const bool is_complete =
        logging.state == LOG_CLOSED && logging.closed_generation == pmcsdk_history_generation();
    int result = 0;

    clear_state();
    (void)snprintf(logging.spool, sizeof logging.spool, "%s", spool != NULL ? spool : "");
    if (goes_on) {
        pmcsdk_log_records_go_on(&logging.records, is_complete);
    } else {
        logging.limit =
            (struct log_limit){.start_ns = sys_now_ns(), .keep_up = keep_up_while_shrinking};
        pmcsdk_log_file_clear(&logging.file);
        result = pmcsdk_log_choose_file(&logging.file, settings->outputs, spool, error);
    }
    if (result == 0 && logging.file.path[0] != '\0') {
        pmcsdk_log_limit_set(&logging.limit, &logging.records, settings, logging.file.is_spooled);
        logging.seal = settings->seal;
        logging.add_workers = settings->add_workers;
        logging.waits_for_data = !goes_on && (settings->outputs->add_pid || spool != NULL);
        logging.is_command = !settings->outputs->add_pid;
        logging.start_ns = sys_now_ns();
        logging.round_due_ns = logging.start_ns + (logging.waits_for_data ? SHORTEST_ROUND_NS : 0);
        logging.lines_due_ns = logging.start_ns + FIRST_LINES_NS;
        if (!logging.waits_for_data && (result = pmcsdk_log_file_open(&logging.file)) != 0)
            pmcsdk_log_describe_failure(logging.file.path, result, error);
        logging.state = result == 0 ? LOG_RUNNING : LOG_OFF;
        logging.puts_off_thread = logging.waits_for_data && !logging.is_command;
        result = result == 0 && !logging.puts_off_thread ? start_thread(error) : result;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

void pmcsdk_logging_stop(void)
{
    end_thread();
    pthread_mutex_lock(&lock);
    pmcsdk_log_records_free(&logging.records);
    pmcsdk_buffer_free(&logging.outgoing);
    logging.sent_bytes = 0;
    logging.state = logging.state == LOG_CLOSED ? LOG_CLOSED : LOG_OFF;
    pthread_mutex_unlock(&lock);
}

void pmcsdk_logging_pause(void)
{
    pthread_mutex_lock(&lock);
    const int spare_fd = logging.state == LOG_RUNNING && !logging.file.is_spooled
                             ? pmcsdk_log_file_keep_reader(logging.file.path)
                             : -1;
    pthread_mutex_unlock(&lock);
    end_thread();
    pthread_mutex_lock(&lock);
    /* The caller may be about to lose its right to open the file. */
    if (logging.state == LOG_RUNNING && logging.file.was_made)
        pmcsdk_log_file_open(&logging.file);
    if (spare_fd >= 0)
        close(spare_fd);
    logging.shares_descriptors = true;
    pthread_mutex_unlock(&lock);
}

static void start_thread_or_warn(void)
{
    struct error error;

    if (start_thread(&error) != 0)
        pmcsdk_warn(WARN_LOG, "%s", error.text);
}

void pmcsdk_logging_resume(void)
{
    pthread_mutex_lock(&lock);
    if (logging.state != LOG_RUNNING)
        pmcsdk_log_file_close(&logging.file);
    else
        start_thread_or_warn();
    pthread_mutex_unlock(&lock);
}

/* If the lock was held, the memory may be half changed, and is left alone. */
void pmcsdk_logging_forget(void)
{
    if (pthread_mutex_trylock(&lock) == 0) {
        pmcsdk_log_records_free(&logging.records);
        pmcsdk_buffer_free(&logging.outgoing);
    }
    if (logging.shares_descriptors)
        pmcsdk_log_file_close(&logging.file);
    clear_state();
    pmcsdk_log_file_clear(&logging.file);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    has_clock = false;
}

bool pmcsdk_logging_tend(bool is_behind, bool may_name)
{
    static bool must_hurry; /* until the lock is free */
    bool wants_lines = false;

    must_hurry |= is_behind;
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    pmcsdk_log_say_failure(&logging.failures);
    if (logging.state == LOG_RUNNING && logging.puts_off_thread)
        start_thread_or_warn();
    if (logging.state == LOG_RUNNING && logging.failure == 0) {
        if (must_hurry) {
            logging.round_due_ns = 0;
            pthread_cond_broadcast(&changed);
        }
        wants_lines = may_name && pmcsdk_log_records_lack_lines(&logging.records) &&
                      sys_now_ns() >= logging.lines_due_ns;
        logging.lines_due_ns = wants_lines ? sys_now_ns() + FIRST_LINES_NS : logging.lines_due_ns;
    }
    must_hurry = false;
    pthread_mutex_unlock(&lock);
    return wants_lines;
}

/* ---- For dumps ---- */

bool pmcsdk_logging_is_on(void)
{
    pthread_mutex_lock(&lock);
    const bool is_on = logging.state != LOG_OFF;

    pthread_mutex_unlock(&lock);
    return is_on;
}

bool pmcsdk_logging_appends_to(const char *path)
{
    pthread_mutex_lock(&lock);
    const bool appends = (logging.state == LOG_RUNNING || logging.state == LOG_CLOSING) &&
                         strcmp(path, logging.file.path) == 0;

    pthread_mutex_unlock(&lock);
    return appends;
}

void pmcsdk_logging_catch_up(bool is_last, const struct epoch *now)
{
    pthread_mutex_lock(&lock);
    if (logging.state == LOG_RUNNING && (logging.failure == 0 || is_last)) {
        logging.waits_for_data &= !(is_last && (logging.is_command || logging.file.is_spooled));
        logging.lacks_memory = !add_sealed_epochs(now) && is_last;
        logging.closed_generation = logging.records.window.generation;
        logging.state = is_last ? LOG_CLOSING : LOG_RUNNING;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
}

void pmcsdk_logging_add_lines(void)
{
    pthread_mutex_lock(&lock);
    const uint64_t cost_ns = add_names(logging.is_command || !leaves_names_to_tool());

    logging.lines_due_ns = sys_now_ns() + max_u64(LINES_PAUSE * cost_ns, FIRST_LINES_NS);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* Without the thread, the caller opens the file for itself. */
static int flush(void)
{
    const uint64_t asked = ++logging.flushes_asked;

    pthread_cond_broadcast(&changed);
    while (logging.has_thread && logging.flushes_done < asked)
        pthread_cond_wait(&changed, &lock);
    if (logging.flushes_done < asked) {
        const int fd = logging.file.fd;

        logging.file.fd = -1;
        write_all(&logging.file, false);
        pmcsdk_log_file_close(&logging.file);
        logging.file.fd = fd;
    }
    return logging.failure != 0 ? logging.failure : logging.lacks_memory ? -ENOMEM : 0;
}

int pmcsdk_logging_flush(struct error *error)
{
    int result = 0;

    pthread_mutex_lock(&lock);
    if (logging.state == LOG_CLOSING && !logging.lacks_memory)
        pmcsdk_log_records_close(&logging.records);
    if (logging.state == LOG_RUNNING || logging.state == LOG_CLOSING)
        result = flush();
    result = logging.state != LOG_OFF ? result : 0;
    if (logging.state == LOG_CLOSING)
        logging.state = result == 0 ? LOG_CLOSED : LOG_OFF;
    if (result != 0)
        pmcsdk_log_describe_failure(logging.file.path, result, error);
    pthread_mutex_unlock(&lock);
    return result;
}
