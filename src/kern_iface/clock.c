#include "src/kern_iface/clock.h"

#include "src/kern_iface/sys.h"

#include <pmcsdk/ticks.h>

/* Enough to know the rate to a percent, or a few tenths. */
#define FIRST_MEASURE_NS (200 * NS_PER_US)

/* Two readings that are further apart than this may have a break between them. */
#define TRUSTED_NS (250 * NS_PER_MS)

/* While the host works, there is a check at least so often. */
#define CHECK_INTERVAL_NS NS_PER_S

union model_words {
    struct clock_model model;
    shared_u64 words[sizeof(struct clock_model) / sizeof(uint64_t)];
};

/* The writer fills the copy that `version` does not name, so a reader never waits for it. */
static union model_words copies[2];
static uint32_t version;

/* From the newest copy, for those who need no more. */
static struct {
    shared_u64 first_raw; /* of the newest era */
    shared_u64 trusted_ticks;
    bool is_rescaled;
} digest;

static void load_model(union model_words *out)
{
    uint32_t seen;

    do { /* all three loads pair with publish() */
        seen = LOAD(version, ACQUIRE);
        for (size_t i = 0; i < COUNT_OF(out->words); i++)
            out->words[i] = LOAD(copies[seen % 2].words[i], ACQUIRE);
    } while (LOAD(version, ACQUIRE) != seen);
}

static void publish_digest(const struct clock_model *model)
{
    const bool is_rescaled = model->eras[0].scale != 1;

    STORE(digest.first_raw, model->first.raw_ticks, RELAXED);
    STORE(digest.trusted_ticks,
          is_rescaled ? 0 : (uint64_t)((double)TRUSTED_NS / steady_tick_ns(model)), RELAXED);
    STORE(digest.is_rescaled, is_rescaled, RELAXED);
}

static void publish(const union model_words *model)
{
    const uint32_t next = LOAD(version, RELAXED) + 1;

    for (size_t i = 0; i < COUNT_OF(model->words); i++)
        STORE(copies[next % 2].words[i], model->words[i], RELEASE);
    STORE(version, next, RELEASE);
    publish_digest(&model->model);
}

/* ---- Reading the kernel's clocks; not through libc, whose clocks the host may have replaced ----
 */

/* A delay between the two reads makes it too small, but hardly twice in a row. */
static uint64_t read_asleep_ns(void)
{
    int64_t most = INT64_MIN;

    for (int i = 0; i < 2; i++) {
        const uint64_t since_boot_ns = sys_clock_ns(CLOCK_BOOTTIME);
        const int64_t ns = (int64_t)(since_boot_ns - sys_now_ns());

        most = ns > most ? ns : most;
    }
    return (uint64_t)most;
}

static struct instant read_instant(void)
{
    struct timespec resolution = {0, 0};

    SYS(clock_getres, CLOCK_MONOTONIC_RAW, &resolution);
    /* Some counters, and emulators, step by a microsecond. */
    struct instant best = {.asleep_ns = read_asleep_ns(),
                           .error_ticks = UINT64_MAX,
                           .error_ns = ns_of(resolution) + NS_PER_US};

    /* An interrupt between the reads would spoil the pair, but hardly three in a row. */
    for (int i = 0; i < 3; i++) {
        const uint64_t before = pmcsdk_inline_ticks(), ns = sys_clock_ns(CLOCK_MONOTONIC_RAW);
        const uint64_t half_width = (pmcsdk_inline_ticks() - before) / 2;

        if (half_width <= best.error_ticks) {
            best.raw_ticks = before + half_width;
            best.ns = ns;
            best.error_ticks = half_width;
        }
    }
    return best;
}

/* ---- The calls ---- */

void pmcsdk_clock_begin(void)
{
    union model_words current;

    load_model(&current);
    if (current.model.era_count != 0)
        return;
    pmcsdk_clock_model_note(&current.model, read_instant());
    publish(&current);
}

void pmcsdk_clock_check(void)
{
    union model_words current;
    struct clock_model *model = &current.model;
    int tries = 0; /* a sandbox may refuse the clock, which then stands still */

    load_model(&current);
    do
        pmcsdk_clock_model_note(model, read_instant());
    while (model->last.ns - model->first.ns < FIRST_MEASURE_NS && ++tries < 1000);
    publish(&current);
}

double pmcsdk_ns_per_tick(void)
{
    union model_words current;

    load_model(&current);
    return steady_tick_ns(&current.model);
}

bool pmcsdk_clock_is_rescaled(void)
{
    return LOAD(digest.is_rescaled, RELAXED);
}

bool pmcsdk_clock_is_plain(uint64_t start_raw, uint64_t end_raw)
{
    return start_raw >= LOAD(digest.first_raw, RELAXED) &&
           end_raw - start_raw < LOAD(digest.trusted_ticks, RELAXED);
}

/* A thread may run after a break before the next check does. It then makes one on its own copy.
 * A short span has the right length anyway, so there the check must be overdue. */
struct tick_span pmcsdk_clock_span(uint64_t start_raw, uint64_t end_raw)
{
    union model_words current;
    struct clock_model *model = &current.model;

    load_model(&current);
    const uint64_t now_raw = pmcsdk_inline_ticks();
    const double unchecked_ns =
        (double)(now_raw - model->last.raw_ticks) * model->eras[0].scale * steady_tick_ns(model);
    const uint64_t usual_ns = pmcsdk_clock_is_plain(start_raw, end_raw) ? CHECK_INTERVAL_NS : 0;

    if (unchecked_ns > (double)(usual_ns + TRUSTED_NS))
        pmcsdk_clock_model_note(model, read_instant());
    return pmcsdk_clock_model_span(model, start_raw, end_raw, now_raw);
}

uint64_t pmcsdk_steady_ticks(void)
{
    return steady_ticks_at(pmcsdk_inline_ticks());
}
