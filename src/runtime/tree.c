#include "src/runtime/tree.h"

#include "src/base/warnings.h"
#include "src/capture/registry.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/sync.h"
#include "src/producers/now/look.h"
#include "src/runtime/collector.h"
#include "src/runtime/orders.h"
#include "src/runtime/pace.h"
#include "src/runtime/succession.h"
#include "src/runtime/tuning.h"
#include "src/sinks/letter_reading.h"

#include <errno.h>
#include <string.h>

#define LETTER_NS NS_PER_S
#define THREAD_DELAY_NS (50 * NS_PER_MS)
#define BURST_NS (50 * NS_PER_MS)
#define SWEEP_NS (10 * NS_PER_S)

/* For a look at threads that run, and then a turn on a busy CPU. */
#define ANSWER_NS (500 * NS_PER_MS)

/* The low bit of a roll call's number says whether it wants stacks in `now`. */
enum { WANTS_NOW = 1, ROLL_CALL_STEP = 2 };

enum role { ROLE_ALONE, ROLE_ROOT, ROLE_WORKER };

/* The first keeps the letters in order. The second guards the workers and a worker's letters. They
 * come after the dumps' lock and the log's, and before the history's. */
static pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    int role;
    struct mailbox *box; /* NULL until the root first forks */
    struct descent descent;
    uint64_t since_unix_ns;
    bool (*take_over)(bool (*claim)(void));
    bool shares_outputs, has_file;
    struct own_thread thread;
    bool has_thread, must_leave;

    uint32_t roll_call; /* the last that was made, or heard */
    struct workers workers;
    struct letters letters;
    bool has_said_goodbye;
} tree;

static bool must_leave(void)
{
    return LOAD(tree.must_leave, RELAXED);
}

static struct mailbox *box_as(enum role role)
{
    return LOAD(tree.role, ACQUIRE) == (int)role ? LOAD(tree.box, ACQUIRE) : NULL;
}

/* ---- The root ---- */

static void take_post(struct mailbox *box)
{
    STORE(box->board.root, sys_getpid(), RELAXED);
    STORE(box->board.session, (pid_t)SYS(getsid, 0), RELAXED);
    STORE(box->board.depth, tree.descent.depth, RELAXED);
    STORE(box->board.heartbeat_ns, sys_now_ns(), RELAXED);
}

/* A daemon finds the letters that it has sent to its former root. */
static void read_letter(const struct buffer *letter)
{
    struct envelope envelope;
    struct epoch *epoch = pmcsdk_letter_read(letter, tree.since_unix_ns, &envelope);

    if (epoch == NULL) {
        pmcsdk_warn(WARN_LETTERS, "some of the workers' data was damaged, and is left out");
        return;
    }
    pthread_mutex_lock(&lock);
    if (ROW_AT(epoch->processes, struct process, 0)->identity != tree.letters.identity)
        pmcsdk_workers_admit(&tree.workers, epoch, envelope);
    pthread_mutex_unlock(&lock);
    pmcsdk_epoch_free(epoch);
}

/* Stops after so much CPU time, and returns what it has taken. */
static uint64_t read_letters(struct mailbox *box, uint64_t most_ns)
{
    const uint64_t start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct buffer letter = {0};
    uint64_t spent_ns = 0;

    pthread_mutex_lock(&reading_lock);
    while (spent_ns < most_ns && pmcsdk_mailbox_take(box, &letter)) {
        read_letter(&letter);
        spent_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
    pthread_mutex_unlock(&reading_lock);
    pmcsdk_buffer_free(&letter);
    if (LOAD(box->lost_letters, RELAXED) != 0)
        pmcsdk_warn(WARN_LETTERS, "the last second of some workers is missing, because they ended "
                                  "faster than their data could be taken in");
    return spent_ns;
}

static void serve_as_root(struct mailbox *box)
{
    uint32_t unposted[MAIL_BLOCKS] = {0};

    for (uint64_t last_ns = sys_now_ns(), swept_ns = last_ns;;) {
        const uint32_t rings = LOAD(box->readers_bell, ACQUIRE);

        if (must_leave())
            return;
        /* Whatever the workers send, that takes at most half of a core. */
        const uint64_t spent_ns = read_letters(box, BURST_NS);

        sys_sleep_ns(max_u64(spent_ns, NS_PER_MS));
        const uint64_t now = sys_now_ns();

        /* No worker writes while the root is stopped, so that time does not count. */
        pthread_mutex_lock(&lock);
        pmcsdk_workers_age(&tree.workers, min_u64(now - last_ns, LETTER_NS));
        pthread_mutex_unlock(&lock);
        last_ns = now;
        if (now - swept_ns > SWEEP_NS) {
            pmcsdk_mailbox_sweep(box, unposted);
            swept_ns = now;
        }
        if (spent_ns < BURST_NS)
            pmcsdk_bell_await(&box->readers_bell, rings, LETTER_NS);
    }
}

/* It reads the letters itself, since the root's thread may not have begun. */
unsigned pmcsdk_tree_call_roll(bool wants_now)
{
    const uint64_t deadline_ns = sys_now_ns() + ANSWER_NS;
    struct mailbox *box = box_as(ROLE_ROOT);

    if (box == NULL || LOAD(box->board.heartbeat_ns, RELAXED) == 0)
        return 0;
    pthread_mutex_lock(&lock);
    const uint32_t roll_call = (tree.roll_call / ROLL_CALL_STEP + 1) * ROLL_CALL_STEP + wants_now;

    tree.roll_call = roll_call;
    STORE(box->board.roll_call, roll_call, RELAXED);
    pthread_mutex_unlock(&lock);
    pmcsdk_bell_ring(&box->senders_bell);
    for (;;) {
        const uint32_t rings = LOAD(box->readers_bell, ACQUIRE);

        read_letters(box, ANSWER_NS);
        pthread_mutex_lock(&lock);
        const unsigned awaited = pmcsdk_workers_awaited(&tree.workers, roll_call);

        pthread_mutex_unlock(&lock);
        if (awaited == 0 || sys_now_ns() >= deadline_ns)
            return awaited;
        pmcsdk_bell_await(&box->readers_bell, rings, excess(deadline_ns, sys_now_ns()));
    }
}

uint64_t pmcsdk_tree_ended_count(void)
{
    pthread_mutex_lock(&lock);
    const uint64_t count = tree.workers.ended_count;

    pthread_mutex_unlock(&lock);
    return count;
}

bool pmcsdk_tree_add_present(struct epoch *epoch, struct presence presence)
{
    pthread_mutex_lock(&lock);
    const bool is_whole = pmcsdk_workers_add_present(&tree.workers, epoch, presence);

    pthread_mutex_unlock(&lock);
    return is_whole;
}

/* ---- A worker ---- */

bool pmcsdk_tree_has_root(void)
{
    const struct mailbox *box = box_as(ROLE_WORKER);
    return box != NULL && root_is_there(&box->board, sys_now_ns());
}

/* Each has the open calls, so that a scrape need not call the roll. A window begins with a roll
 * call, and its loan must be in force by then. */
static void write_letter(struct mailbox *box, uint32_t roll_call)
{
    const bool is_asked = roll_call != tree.roll_call;

    if (is_asked)
        pmcsdk_tuning_await_orders(must_leave);
    struct epoch *now = pmcsdk_look_now(
        &(struct now_request){.only_open_calls = !is_asked || (roll_call & WANTS_NOW) == 0});

    pmcsdk_collector_seal(is_asked ? COLLECT_THOROUGH : COLLECT_SEAL);
    pthread_mutex_lock(&lock);
    if (!tree.has_said_goodbye)
        pmcsdk_letter_send(&tree.letters, box, (struct envelope){roll_call, false, 0}, now);
    tree.roll_call = roll_call;
    pthread_mutex_unlock(&lock);
    pmcsdk_epoch_free(now);
}

void pmcsdk_tree_say_goodbye(void)
{
    if (!pmcsdk_tree_has_root())
        return;
    pmcsdk_collector_seal(COLLECT_THOROUGH);
    pthread_mutex_lock(&lock);
    if (LOAD(tree.role, RELAXED) == ROLE_WORKER && !tree.has_said_goodbye &&
        !pmcsdk_letter_send(&tree.letters, tree.box, (struct envelope){0, true, 0}, NULL))
        FETCH_ADD(tree.box->lost_letters, 1, RELAXED);
    tree.has_said_goodbye = true;
    pthread_mutex_unlock(&lock);
}

/* A root that is only stopped keeps it. */
static bool claim_post(void)
{
    pid_t root = LOAD(tree.box->board.root, RELAXED);

    return SYS(tgkill, root, root, 0) == -ESRCH &&
           COMPARE_AND_SWAP(tree.box->board.root, &root, sys_getpid());
}

static void become_root(struct mailbox *box)
{
    take_post(box);
    pthread_mutex_lock(&lock);
    pmcsdk_window_end(&tree.letters.window);
    STORE(tree.role, ROLE_ROOT, RELEASE);
    pthread_mutex_unlock(&lock);
}

static void serve_as_worker(struct mailbox *box)
{
    for (uint64_t due_ns = 0;;) {
        const uint32_t rings = LOAD(box->senders_bell, ACQUIRE);
        const uint32_t roll_call = LOAD(box->board.roll_call, RELAXED);
        const struct succession turn =
            succession_of(&tree.descent, &box->board, (pid_t)SYS(getsid, 0), sys_now_ns());

        if (must_leave())
            return;
        if (turn.may_take_over && tree.take_over(tree.shares_outputs ? claim_post : NULL)) {
            become_root(box);
            return;
        }
        if (sys_now_ns() >= due_ns || roll_call != tree.roll_call) {
            if (pmcsdk_tree_has_root())
                write_letter(box, roll_call);
            due_ns = sys_now_ns() + LETTER_NS;
        }
        pmcsdk_bell_await(&box->senders_bell, rings,
                          min_u64(excess(due_ns, sys_now_ns()), turn.pause_ns));
    }
}

/* ---- The life cycle ---- */

static void serve(void *box)
{
    if (box_as(ROLE_WORKER) != NULL)
        serve_as_worker(box);
    if (box_as(ROLE_ROOT) != NULL)
        serve_as_root(box);
}

/* Heirs take a short silence for the root's end, but only a young tree has any. */
uint64_t pmcsdk_tree_beat(void)
{
    struct mailbox *box = box_as(ROLE_ROOT);

    if (box == NULL)
        return IDLE_PAUSE_NS;
    const uint64_t now = sys_now_ns();

    STORE(box->board.heartbeat_ns, now, RELAXED);
    return now - tree.descent.founded_ns <= YOUNG_TREE_NS ? BRISK_PAUSE_NS : ROOT_SILENCE_NS / 4;
}

uint64_t pmcsdk_tree_tend(void)
{
    struct mailbox *box = LOAD(tree.box, ACQUIRE);

    if (box == NULL || tree.has_thread)
        return IDLE_PAUSE_NS;
    if (sys_now_ns() - tree.descent.forked_ns < THREAD_DELAY_NS)
        return BRISK_PAUSE_NS;
    tree.thread = (struct own_thread){
        .name = "pmcsdk-tree", .body = serve, .argument = box, .private_descriptors = true};
    STORE(tree.must_leave, false, RELAXED);
    const int result = pmcsdk_own_thread_start(&tree.thread);

    tree.has_thread = result == 0;
    if (result != 0)
        pmcsdk_warn(WARN_LETTERS, "the workers' data is incomplete, for want of a thread: %s",
                    pmcsdk_errno_text(-result));
    return CALM_PAUSE_NS;
}

void pmcsdk_tree_pause(void)
{
    if (!tree.has_thread)
        return;
    STORE(tree.must_leave, true, RELAXED);
    pmcsdk_bell_ring(&tree.box->readers_bell);
    pmcsdk_bell_ring(&tree.box->senders_bell);
    pmcsdk_own_thread_join(&tree.thread);
    tree.has_thread = false;
}

static void take_role(enum role role, struct mailbox *box)
{
    tree.box = box;
    tree.descent =
        (struct descent){sys_now_ns(), role == ROLE_WORKER ? sys_now_ns() : 0, role == ROLE_WORKER};
    STORE(tree.role, role, RELEASE);
}

static void join_recorded_tree(const struct tree_settings *settings)
{
    struct mailbox *box = pmcsdk_mailbox_open(settings->mailbox, settings->key);

    tree.has_file = box != NULL;
    if (box == NULL)
        return;
    pmcsdk_orders_join(box, settings->command);
    take_role(settings->command == sys_getpid() ? ROLE_ROOT : ROLE_WORKER, box);
    tree.roll_call = LOAD(box->board.roll_call, RELAXED);
    if (tree.role == ROLE_ROOT)
        take_post(box);
}

/* A root keeps its mailbox over a stop, and so its workers. */
void pmcsdk_tree_start(const struct tree_settings *settings)
{
    if (settings->mailbox != NULL && tree.box == NULL)
        join_recorded_tree(settings);
    const bool is_root =
        settings->listens || (settings->shares_outputs && tree.role != ROLE_WORKER &&
                              (settings->command == 0 || settings->command == sys_getpid()));

    if (is_root != (tree.role == ROLE_ROOT) && !tree.has_file) {
        pmcsdk_mailbox_leave(tree.box);
        take_role(is_root ? ROLE_ROOT : ROLE_ALONE, NULL);
    }
    pmcsdk_workers_free(&tree.workers);
    tree.take_over = settings->take_over;
    tree.shares_outputs = settings->shares_outputs;
    tree.since_unix_ns = sys_clock_ns(CLOCK_REALTIME);
    tree.has_said_goodbye = false;
    tree.workers.most_bytes = LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED) / 4;
}

void pmcsdk_tree_begin(void)
{
    if (tree.role == ROLE_WORKER)
        pmcsdk_letters_begin(&tree.letters);
}

static void say_goodbye(void *unused)
{
    (void)unused;
    pmcsdk_tree_say_goodbye();
}

static void call_last_roll(void *unused)
{
    (void)unused;
    pmcsdk_tree_call_roll(false);
}

void pmcsdk_tree_stop(void)
{
    pmcsdk_tree_pause();
    if (box_as(ROLE_ROOT) != NULL && tree.shares_outputs)
        pmcsdk_own_thread_run("pmcsdk-tree", call_last_roll, NULL);
    if (box_as(ROLE_ROOT) != NULL)
        STORE(tree.box->board.heartbeat_ns, 0, RELAXED);
    if (pmcsdk_tree_has_root())
        pmcsdk_own_thread_run("pmcsdk-tree", say_goodbye, NULL);
    pthread_mutex_lock(&lock);
    if (!tree.shares_outputs)
        pmcsdk_workers_free(&tree.workers);
    pmcsdk_window_end(&tree.letters.window);
    pthread_mutex_unlock(&lock);
}

void pmcsdk_tree_before_fork(void)
{
    if (LOAD(tree.role, ACQUIRE) != ROLE_ROOT || !LOAD(pmcsdk_capture.running, RELAXED))
        return;
    if (tree.box == NULL)
        STORE(tree.box, pmcsdk_mailbox_new(), RELEASE);
    if (tree.box != NULL)
        take_post(tree.box);
    else
        pmcsdk_warn(WARN_LETTERS, "the data of some workers is missing: out of memory");
    if (!LOAD(tree.has_thread, RELAXED))
        pmcsdk_doorbell_ring();
}

/* Our thread may have been changing the workers or the letters, so their memory is left alone. */
void pmcsdk_tree_forget(void)
{
    const uint64_t apart_ticks =
        tree.role == ROLE_WORKER ? tree.letters.apart_ticks : pmcsdk_steady_ticks();

    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    reading_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tree.role = tree.box != NULL ? ROLE_WORKER : ROLE_ALONE;
    tree.descent.depth++;
    tree.descent.forked_ns = sys_now_ns();
    tree.has_thread = tree.has_said_goodbye = false;
    tree.roll_call = tree.box != NULL ? LOAD(tree.box->board.roll_call, RELAXED) : 0;
    tree.workers = (struct workers){.most_bytes = tree.workers.most_bytes};
    tree.letters = (struct letters){.apart_ticks = apart_ticks};
}
