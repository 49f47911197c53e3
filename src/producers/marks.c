#include "src/producers/marks.h"

#include "src/kern_iface/clock.h"
#include "src/kern_iface/sync.h"
#include "src/model/timeline.h"
#include "src/producers/intake.h"

#include <string.h>
#include <sys/prctl.h>

enum { RING_WORDS = 1 << 17, QUARTER = RING_WORDS / 4 };

struct mark {
    uint64_t ticks;
    uint64_t tid;
    char thread[THREAD_NAME_BYTES];
    char text[MAX_MARK_BYTES + 1]; /* in the ring, only as long as it needs to be */
};

/* Marks are rare beside samples, so a lock will do; it is never held for more than one of them. */
static struct masked_lock lock;
static struct ring ring = {.capacity = RING_WORDS}; /* mapped at the first mark */
static shared_u64 lost;

/* The oldest make way. NULL if there is no memory. */
static struct mark *make_room(size_t bytes)
{
    struct mark *mark;

    if (ring.words == NULL && (ring.words = sys_map(RING_WORDS * sizeof *ring.words)) == NULL) {
        FETCH_ADD(lost, 1, RELAXED);
        return NULL;
    }
    while ((mark = ring_reserve(&ring, bytes)) == NULL) {
        ring_front(&ring, ring_end(&ring));
        ring_pop(&ring);
        FETCH_ADD(lost, 1, RELAXED);
    }
    return mark;
}

bool pmcsdk_marks_exist(void)
{
    return LOAD(ring.words, RELAXED) != NULL;
}

void pmcsdk_marks_add(const char *text)
{
    const size_t length = whole_characters(text, MAX_MARK_BYTES);
    const pid_t tid = sys_gettid();
    char thread[THREAD_NAME_BYTES] = "";

    SYS(prctl, PR_GET_NAME, thread);
    pmcsdk_lock(&lock);
    const uint64_t quarter = ring_end(&ring) / QUARTER;
    struct mark *mark = make_room(offsetof(struct mark, text) + length + 1);

    if (mark != NULL) {
        mark->ticks = pmcsdk_steady_ticks();
        mark->tid = (uint64_t)tid;
        memcpy(mark->thread, thread, sizeof thread);
        *(char *)mempcpy(mark->text, text, length) = '\0';
        ring_commit(&ring);
    }
    if (ring_end(&ring) / QUARTER != quarter)
        pmcsdk_doorbell_ring();
    pmcsdk_unlock(&lock);
}

/* Takes out the oldest, unless it was made after `until_ticks`. */
static bool take_mark(uint64_t until_ticks, struct mark *mark)
{
    if (ring_end(&ring) == LOAD(ring.tail, RELAXED))
        return false;
    pmcsdk_lock(&lock);
    const struct mark *oldest = ring_front(&ring, ring_end(&ring));
    const bool is_due = oldest != NULL && oldest->ticks <= until_ticks;

    if (is_due) {
        memcpy(mark, oldest, offsetof(struct mark, text) + strlen(oldest->text) + 1);
        ring_pop(&ring);
    }
    pmcsdk_unlock(&lock);
    return is_due;
}

static void collect(struct intake *intake)
{
    uint64_t *lost_marks = &intake_process(intake)->sums.lost_marks;
    struct mark mark;

    while (take_mark(intake->now_ticks, &mark)) {
        const struct timed_sample timed = {.unix_ns = intake_time_of(intake, mark.ticks),
                                           .ticks = mark.ticks,
                                           .tid = (uint32_t)mark.tid,
                                           .stack = NO_INDEX,
                                           .mark_text = pmcsdk_epoch_text(intake->open, mark.text),
                                           .mark_thread =
                                               pmcsdk_epoch_text(intake->open, mark.thread)};

        pmcsdk_timeline_add(intake->open, &timed);
        *lost_marks += epoch_recover(intake->open);
    }
    *lost_marks += EXCHANGE(lost, 0, RELAXED);
}

static void restart(struct intake *intake)
{
    (void)intake;
    pmcsdk_lock(&lock);
    STORE(ring.head, 0, RELAXED);
    STORE(ring.tail, 0, RELAXED);
    STORE(lost, 0, RELAXED);
    pmcsdk_unlock(&lock);
}

/* Another thread may have been adding one. */
static void forget_in_child(void)
{
    lock = (struct masked_lock){0};
}

const struct producer pmcsdk_mark_producer = {
    .restart = restart, .collect = collect, .forget_in_child = forget_in_child};
