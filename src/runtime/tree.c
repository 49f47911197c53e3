#include "src/runtime/tree.h"

#include "src/base/warnings.h"
#include "src/capture/registry.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/own_thread.h"
#include "src/producers/now/look.h"
#include "src/runtime/collector.h"
#include "src/runtime/succession.h"
#include "src/sinks/guests.h"
#include "src/sinks/letter_reading.h"

#include <string.h>

#define LETTER_NS NS_PER_S
#define THREAD_DELAY_NS (50 * NS_PER_MS)
#define SWEEP_NS (10 * NS_PER_S)

/* For a look at threads that run, and then a turn on a busy CPU. */
#define ANSWER_NS (500 * NS_PER_MS)

/* The low bit of a roll call's number says whether it wants stacks in `now`. */
enum { WANTS_NOW = 1, ROLL_CALL_STEP = 2 };

enum role { ROLE_ALONE, ROLE_ROOT, ROLE_WORKER };

/* Guards the guests and the letters. It comes after the dumps' lock, and before the history's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t heard = PTHREAD_COND_INITIALIZER;

static struct {
    int role;
    struct mailbox *box; /* NULL until the root first forks */
    struct descent descent;
    uint64_t since_unix_ns;
    bool (*take_over)(void);
    struct own_thread thread;
    bool has_thread, must_leave;

    uint32_t roll_call; /* the last that was made, or heard */
    struct guests guests;
    struct letters letters;
    bool has_said_goodbye;
} tree;

static uint64_t now_ns(void)
{
    return sys_clock_ns(CLOCK_MONOTONIC);
}

static struct mailbox *box_as(enum role role)
{
    return LOAD(tree.role, ACQUIRE) == (int)role ? LOAD(tree.box, ACQUIRE) : NULL;
}

/* ---- The root ---- */

static void take_post(struct mailbox *box)
{
    STORE(box->board.session, (pid_t)SYS(getsid, 0), RELAXED);
    STORE(box->board.depth, tree.descent.depth, RELAXED);
    STORE(box->board.heartbeat_ns, now_ns(), RELAXED);
}

/* A daemon finds the letters that it has sent to its former root. */
static void read_letter(const struct buffer *letter)
{
    struct envelope envelope;
    struct epoch *epoch = pmcsdk_letter_read(letter, tree.since_unix_ns, &envelope);

    if (epoch == NULL) {
        pmcsdk_warn(WARN_LETTERS,
                    "the endpoint lacks some of its workers' data, which was damaged");
        return;
    }
    pthread_mutex_lock(&lock);
    if (ROW_AT(epoch->processes, struct process, 0)->identity != tree.letters.identity)
        pmcsdk_guests_admit(&tree.guests, epoch, envelope);
    pthread_cond_broadcast(&heard);
    pthread_mutex_unlock(&lock);
    pmcsdk_epoch_free(epoch);
}

/* Whatever the workers send, that takes at most half of a core. */
static void read_letters(struct mailbox *box)
{
    const uint64_t start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct buffer letter = {0};
    uint64_t spent_ns = 0;

    while (spent_ns < 50 * NS_PER_MS && pmcsdk_mailbox_take(box, &letter)) {
        read_letter(&letter);
        spent_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
    pmcsdk_buffer_free(&letter);
    if (LOAD(box->lost_letters, RELAXED) != 0)
        pmcsdk_warn(WARN_LETTERS, "the endpoint lacks the last second of some workers, which ended "
                                  "faster than it could take in their data");
    sys_sleep_ns(max_u64(spent_ns, NS_PER_MS));
    if (spent_ns >= 50 * NS_PER_MS)
        pmcsdk_bell_ring(&box->readers_bell);
}

static void serve_as_root(struct mailbox *box)
{
    uint32_t unposted[MAIL_BLOCKS] = {0};

    for (uint64_t last_ns = now_ns(), swept_ns = last_ns;;) {
        const uint32_t rings = LOAD(box->readers_bell, ACQUIRE);

        if (LOAD(tree.must_leave, RELAXED))
            return;
        read_letters(box);
        const uint64_t now = now_ns();

        /* No worker writes while the root is stopped, so that time does not count. */
        pthread_mutex_lock(&lock);
        pmcsdk_guests_age(&tree.guests, min_u64(now - last_ns, LETTER_NS));
        pthread_mutex_unlock(&lock);
        last_ns = now;
        if (now - swept_ns > SWEEP_NS) {
            pmcsdk_mailbox_sweep(box, unposted);
            swept_ns = now;
        }
        pmcsdk_bell_await(&box->readers_bell, rings, LETTER_NS);
    }
}

unsigned pmcsdk_tree_call_roll(bool wants_now)
{
    const struct timespec deadline = timespec_of(now_ns() + ANSWER_NS);
    struct mailbox *box = box_as(ROLE_ROOT);
    unsigned awaited = 0;

    if (box == NULL)
        return 0;
    pthread_mutex_lock(&lock);
    tree.roll_call = (tree.roll_call / ROLL_CALL_STEP + 1) * ROLL_CALL_STEP + wants_now;
    STORE(box->board.roll_call, tree.roll_call, RELAXED);
    pmcsdk_bell_ring(&box->senders_bell);
    while ((awaited = pmcsdk_guests_awaited(&tree.guests, tree.roll_call)) != 0 &&
           pthread_cond_clockwait(&heard, &lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    pthread_mutex_unlock(&lock);
    return awaited;
}

uint64_t pmcsdk_tree_ended_count(void)
{
    pthread_mutex_lock(&lock);
    const uint64_t count = tree.guests.ended_count;

    pthread_mutex_unlock(&lock);
    return count;
}

bool pmcsdk_tree_add_present(struct epoch *epoch, enum detail detail, uint64_t ended_before)
{
    pthread_mutex_lock(&lock);
    const bool is_whole = pmcsdk_guests_add_present(&tree.guests, epoch, detail, ended_before);

    pthread_mutex_unlock(&lock);
    return is_whole;
}

/* ---- A worker ---- */

bool pmcsdk_tree_has_root(void)
{
    const struct mailbox *box = box_as(ROLE_WORKER);
    return box != NULL && root_is_there(&box->board, now_ns());
}

/* Each has the open calls, so that a scrape need not call the roll. */
static void write_letter(struct mailbox *box, uint32_t roll_call)
{
    const bool is_asked = roll_call != tree.roll_call;
    struct epoch *now = pmcsdk_look_now(
        &(struct now_request){.only_open_calls = !is_asked || (roll_call & WANTS_NOW) == 0});

    pmcsdk_collector_seal(is_asked ? COLLECT_THOROUGH : COLLECT_SEAL);
    pthread_mutex_lock(&lock);
    if (!tree.has_said_goodbye)
        pmcsdk_letter_send(&tree.letters, box, (struct envelope){roll_call, false}, now);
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
        !pmcsdk_letter_send(&tree.letters, tree.box, (struct envelope){0, true}, NULL))
        FETCH_ADD(tree.box->lost_letters, 1, RELAXED);
    tree.has_said_goodbye = true;
    pthread_mutex_unlock(&lock);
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
            succession_of(&tree.descent, &box->board, (pid_t)SYS(getsid, 0), now_ns());

        if (LOAD(tree.must_leave, RELAXED))
            return;
        if (turn.may_take_over && tree.take_over()) {
            become_root(box);
            return;
        }
        if (now_ns() >= due_ns || roll_call != tree.roll_call) {
            if (pmcsdk_tree_has_root())
                write_letter(box, roll_call);
            due_ns = now_ns() + LETTER_NS;
        }
        pmcsdk_bell_await(&box->senders_bell, rings,
                          min_u64(excess(due_ns, now_ns()), turn.pause_ns));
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

void pmcsdk_tree_tend(void)
{
    struct mailbox *box = LOAD(tree.box, ACQUIRE);

    if (box_as(ROLE_ROOT) != NULL)
        STORE(box->board.heartbeat_ns, now_ns(), RELAXED);
    if (box == NULL || tree.has_thread || now_ns() - tree.descent.forked_ns < THREAD_DELAY_NS)
        return;
    tree.thread = (struct own_thread){
        .name = "pmcsdk-tree", .body = serve, .argument = box, .private_descriptors = true};
    STORE(tree.must_leave, false, RELAXED);
    const int result = pmcsdk_own_thread_start(&tree.thread);

    tree.has_thread = result == 0;
    if (result != 0)
        pmcsdk_warn(WARN_LETTERS, "the endpoint's workers lack a thread to send their data: %s",
                    pmcsdk_errno_text(-result));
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

/* A root keeps its mailbox over a stop, and so its workers. */
void pmcsdk_tree_start(bool listens, bool (*take_over)(void))
{
    if (listens != (tree.role == ROLE_ROOT)) {
        pmcsdk_mailbox_leave(tree.box);
        tree.box = NULL;
        tree.descent = (struct descent){.founded_ns = now_ns()};
        STORE(tree.role, listens ? ROLE_ROOT : ROLE_ALONE, RELEASE);
    }
    tree.take_over = take_over;
    tree.since_unix_ns = sys_clock_ns(CLOCK_REALTIME);
    tree.has_said_goodbye = false;
    tree.guests.most_bytes = LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED) / 4;
}

static void say_goodbye(void *unused)
{
    (void)unused;
    pmcsdk_tree_say_goodbye();
}

void pmcsdk_tree_stop(void)
{
    pmcsdk_tree_pause();
    if (box_as(ROLE_ROOT) != NULL)
        STORE(tree.box->board.heartbeat_ns, 0, RELAXED);
    if (pmcsdk_tree_has_root())
        pmcsdk_own_thread_run("pmcsdk-tree", say_goodbye, NULL);
    pthread_mutex_lock(&lock);
    pmcsdk_guests_free(&tree.guests);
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
        pmcsdk_warn(WARN_LETTERS, "the endpoint lacks the data of some workers: out of memory");
}

/* Our thread may have been changing the guests or the letters, so their memory is left alone. */
void pmcsdk_tree_forget(void)
{
    const uint64_t apart_ticks =
        tree.role == ROLE_WORKER ? tree.letters.apart_ticks : pmcsdk_steady_ticks();

    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    heard = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    tree.role = tree.box != NULL ? ROLE_WORKER : ROLE_ALONE;
    tree.descent.depth++;
    tree.descent.forked_ns = now_ns();
    tree.has_thread = tree.has_said_goodbye = false;
    tree.roll_call = tree.box != NULL ? LOAD(tree.box->board.roll_call, RELAXED) : 0;
    tree.guests = (struct guests){.most_bytes = tree.guests.most_bytes};
    tree.letters = (struct letters){.apart_ticks = apart_ticks};
}
