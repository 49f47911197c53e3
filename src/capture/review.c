#include "src/capture/review.h"

#include "src/base/warnings.h"
#include "src/capture/cpu_signals.h"
#include "src/capture/cpu_sources.h"
#include "src/capture/handler_hold.h"
#include "src/capture/headroom.h"
#include "src/capture/lifetimes.h"
#include "src/capture/registry_lock.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/sync.h"

#include <sys/resource.h>

/* A pass looks at so many threads that have not asked for it, and each of those begins a turn. */
enum { THREADS_PER_PASS = 32 };
#define PASS_NS (90 * NS_PER_MS)

/* After a change, rounds stay brisk for so long. */
#define SETTLING_NS (3 * NS_PER_S)

/* The kernel adds up the process's clocks and switches thread by thread. */
#define SURVEY_NS_PER_THREAD (2 * NS_PER_MS)

/* So long without running, a thread gives up what others could use. */
#define IDLE_NS NS_PER_S

/* So long after a busy thread has found no timer, idle ones give up theirs. It must outlast a calm
 * pause, or the threads that a pass visits before that one would never hear of it. */
#define TIMERS_WANTED_NS (2 * CALM_PAUSE_NS)

/* The registry's lock guards all of it. */
static struct {
    uint64_t tick_ns, random;
    uint64_t next_pass_ns;
    uint32_t next_index;
    uint64_t timers_wanted_until_ns; /* a busy thread has none */
    bool wants_warmth;
    uint64_t brisk_until_ns;
    bool has_news, is_brisk;
    unsigned passes_in_one; /* that a calm round makes up for */

    uint64_t survey_ns, switches, young_deaths;
    struct tick_evidence evidence;
    struct process_habits process;
    struct turns births;
} reviews;

static uint64_t next_random(void)
{
    return mix_bits(++reviews.random);
}

static void stay_brisk_until(uint64_t ns)
{
    reviews.brisk_until_ns = max_u64(reviews.brisk_until_ns, ns);
}

static bool chooses_counters(void)
{
    return pmcsdk_capture.backend == PMCSDK_BACKEND_AUTO &&
           LOAD(pmcsdk_capture.counters_allowed, RELAXED);
}

/* ---- The process ---- */

static uint64_t process_switches(void)
{
    struct rusage usage = {0};

    SYS(getrusage, RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
}

void pmcsdk_reviews_begin(void)
{
    struct timespec tick = {0, 0};

    SYS(clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    pmcsdk_lock(&pmcsdk_registry.lock);
    reviews =
        (__typeof__(reviews)){.tick_ns = max_u64(ns_of(tick), NS_PER_MS),
                              .random = pmcsdk_inline_ticks(),
                              .has_news = true,
                              .is_brisk = true,
                              .next_pass_ns = sys_now_ns() + PASS_NS,
                              .survey_ns = sys_now_ns(),
                              .switches = process_switches(),
                              .evidence = {.last_cpu_ns = sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID),
                                           .last_ticked_ns = sys_clock_ns(process_tick_clock())}};
    pmcsdk_timers_count_others(false);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

static void survey_process(uint64_t now_ns)
{
    const uint64_t span_ns = now_ns - reviews.survey_ns;

    if (span_ns < pmcsdk_registry.expected * SURVEY_NS_PER_THREAD)
        return;
    reviews.survey_ns = now_ns;
    pmcsdk_timers_count_others(true);
    if (!chooses_counters())
        return;
    const uint64_t switches = process_switches();
    pmcsdk_tick_evidence_add(&reviews.evidence, sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID),
                             sys_clock_ns(process_tick_clock()), reviews.tick_ns);
    reviews.process = (struct process_habits){
        .switches_per_s = excess(switches, reviews.switches) * NS_PER_S / span_ns,
        .young_deaths_per_s = reviews.young_deaths * NS_PER_S / span_ns,
        .tick = reviews.evidence.verdict};
    reviews.switches = switches;
    reviews.young_deaths = 0;
}

/* ---- A thread's beginning and end ---- */

/* Where it is slow, opening the first counter is left to the next round. */
static bool may_open_counter(bool is_needed)
{
    if (!is_needed && !pmcsdk_descriptors_are_few(1))
        return false;
    const bool is_warm = pmcsdk_counters_are_warm();
    reviews.wants_warmth |= !is_warm;
    return is_warm;
}

void pmcsdk_review_first(struct thread_state *thread)
{
    const bool is_newborn =
        thread->start_routine != NULL && thread->tid == sys_gettid() && thread->review.cpu_ns == 0;
    const unsigned odds = pmcsdk_odds_at_birth(reviews.process);

    thread->habits = (struct habit_meter){0};
    thread->places = (struct place_evidence){0};
    thread->compares_places = false;
    thread->review = (struct thread_review){.cpu_ns = 1};
    thread->counted_ns = thread->counter_misses = 0;
    rouse_observer();
    if (!reviews.is_brisk && !reviews.has_news)
        pmcsdk_doorbell_ring();
    reviews.has_news = true;
    pmcsdk_open_timer(thread);
    if (pmcsdk_capture.backend == PMCSDK_BACKEND_PERF) {
        pmcsdk_sample_user_time(thread, 1, true);
    } else if (is_newborn && chooses_counters() && may_open_counter(false)) {
        thread->review.is_young = true;
        pmcsdk_sample_user_time(thread, odds,
                                pmcsdk_next_turn(&reviews.births, odds, next_random()));
    }
}

void pmcsdk_review_last(const struct thread_state *thread)
{
    reviews.young_deaths += thread->start_routine != NULL && thread->cpu_ns < YOUNG_CPU_NS;
}

/* ---- In between ---- */

static void change_counter(struct thread_state *thread, unsigned odds, bool is_on)
{
    if (pmcsdk_hold_cpu_signals(thread))
        pmcsdk_sample_user_time(thread, odds, is_on);
    pmcsdk_release_cpu_signals(thread);
}

static void relieve_idle(struct thread_state *thread, uint64_t now_ns)
{
    const unsigned kept_for_births = 16;

    if (now_ns < reviews.timers_wanted_until_ns)
        pmcsdk_close_timer(thread);
    if (now_ns - thread->review.ran_ns >= IDLE_NS && thread->odds != 0 && chooses_counters() &&
        pmcsdk_open_descriptors() > kept_for_births)
        change_counter(thread, 0, false);
}

static void give_timer(struct thread_state *thread, uint64_t now_ns)
{
    if (pmcsdk_hold_cpu_signals(thread) && !pmcsdk_open_timer(thread))
        reviews.timers_wanted_until_ns = now_ns + TIMERS_WANTED_NS;
    pmcsdk_release_cpu_signals(thread);
}

static struct counter_choice choose(struct thread_state *thread, uint64_t cpu_ns)
{
    struct tick_evidence *evidence = &thread->review.evidence;

    if (pmcsdk_capture.backend == PMCSDK_BACKEND_PERF || !thread->timer.open)
        return (struct counter_choice){
            .odds = 1, .is_needed = true}; /* user time alone is better than nothing */
    pmcsdk_tick_evidence_add(evidence, cpu_ns, sys_clock_ns(thread_tick_clock(thread->tid)),
                             reviews.tick_ns);
    thread->review.places = pmcsdk_judge_places(&thread->places, thread->review.places);
    const struct thread_habits habits = {.run_ns = LOAD(thread->habits.run_ns, RELAXED),
                                         .hides_faults = !ARCH_SEES_FAULTS &&
                                                         LOAD(thread->habits.faults_often, RELAXED),
                                         .tick = evidence->verdict,
                                         .places = thread->review.places};
    return pmcsdk_choose_counter(habits, reviews.process,
                                 thread->review.is_audited ? 0 : LOAD(thread->odds, RELAXED));
}

/* The host may have closed it, or the handler given up on it. */
static bool has_lost_counter(struct thread_state *thread)
{
    return thread->counter.open && (LOAD(thread->odds, RELAXED) == 0 ||
                                    (!EXCHANGE(thread->counter_was_heard, false, RELAXED) &&
                                     !pmcsdk_perf_clock_is_ours(&thread->counter)));
}

/* One that finds no descriptor, or the kernel's hooks cold, stays due. */
static bool begins_audit(struct thread_review *review, unsigned odds)
{
    const uint64_t turns = reviews.passes_in_one * THREADS_PER_PASS /
                           max_u64(pmcsdk_registry.expected, THREADS_PER_PASS);

    for (uint64_t i = 0; i < max_u64(turns, 1); i++)
        review->is_due_for_audit |= pmcsdk_next_turn(&review->audits, odds, next_random());
    return review->is_due_for_audit;
}

/* When a turn ends must not depend on whether it had the counter, so only a pass ends one. */
static void tend_counter(struct thread_state *thread, uint64_t cpu_ns, bool is_pass)
{
    struct thread_review *review = &thread->review;
    const unsigned odds = LOAD(thread->odds, RELAXED);
    const bool is_lost = has_lost_counter(thread);
    const bool is_in_turn = odds > 1 || review->is_audited;

    if (!is_lost && (review->is_young ? cpu_ns < YOUNG_CPU_NS : is_in_turn && !is_pass))
        return;
    review->is_young = false;

    struct counter_choice choice = choose(thread, cpu_ns);
    if (is_pass && choice.audit_odds != 0 && begins_audit(review, choice.audit_odds))
        choice.odds = 1;
    if (choice.odds != 0 && !thread->counter.open && !may_open_counter(choice.is_needed))
        choice.odds = 0;
    STORE(thread->compares_places, choice.is_costly, RELAXED);
    review->is_audited = choice.audit_odds != 0 && choice.odds != 0;
    review->is_due_for_audit &= !review->is_audited;
    const bool is_on =
        choice.odds != 0 && pmcsdk_next_turn(&review->turns, choice.odds, next_random());
    if (choice.odds > 1 || review->is_audited || review->is_due_for_audit)
        stay_brisk_until(review->ran_ns +
                         PASS_NS * (1 + pmcsdk_registry.expected / THREADS_PER_PASS));
    reviews.has_news |= choice.odds != odds && choice.audit_odds == 0;
    if (is_lost || choice.odds != odds || is_on != thread->counter.open)
        change_counter(thread, choice.odds, is_on);
}

static void review(struct thread_state *thread, uint64_t now_ns, bool is_pass)
{
    const uint64_t cpu_ns = thread->armed ? sys_clock_ns(thread_cpu_clock(thread->tid)) : 0;

    if (cpu_ns == 0)
        return;
    if (is_pass && cpu_ns == thread->review.cpu_ns) {
        relieve_idle(thread, now_ns);
        return;
    }
    thread->review.ran_ns = now_ns;
    if (is_pass)
        thread->review.cpu_ns = cpu_ns;
    if (!thread->timer.open)
        give_timer(thread, now_ns);
    if (LOAD(pmcsdk_capture.counters_allowed, RELAXED) || thread->odds != 0)
        tend_counter(thread, cpu_ns, is_pass);
}

static void shed_timers(void)
{
    for (uint32_t i = slot_count(); i-- > 0 && pmcsdk_timers_are_too_many();)
        if (slot_tid(i) != 0)
            pmcsdk_close_timer(slot_thread(i));
}

static void pass(uint64_t now_ns)
{
    const uint32_t count = slot_count();

    reviews.passes_in_one =
        1 +
        (unsigned)(min_u64(excess(now_ns, reviews.next_pass_ns), CALM_PAUSE_NS) / BRISK_PAUSE_NS);
    survey_process(now_ns);
    shed_timers();
    for (uint32_t seen = 0, looked = 0;
         seen < count && looked < reviews.passes_in_one * THREADS_PER_PASS; seen++) {
        const uint32_t index = reviews.next_index++ % count;

        looked += slot_tid(index) != 0;
        if (slot_tid(index) != 0)
            review(slot_thread(index), now_ns, true);
    }
    reviews.next_pass_ns = now_ns + PASS_NS;
}

static void serve_requests(uint64_t now_ns)
{
    for (uint32_t i = 0; i < slot_count(); i++)
        if (LOAD(slot_at(i)->wants_review, RELAXED) &&
            EXCHANGE(slot_at(i)->wants_review, false, ACQUIRE) && slot_tid(i) != 0)
            review(slot_thread(i), now_ns, false);
}

static void try_counter(void *result)
{
    struct error why;

    *(int *)result = pmcsdk_perf_check(false, &why);
    if (*(int *)result != 0)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING, why.text);
}

/* The first counter holds a descriptor's number for all the time that it takes to open. A trial in
 * a table of its own keeps that from the host, and from our lock. */
static void warm_up(void)
{
    int result = 0;
    struct own_thread probe = {.name = "pmcsdk-probe",
                               .body = try_counter,
                               .argument = &result,
                               .private_descriptors = true};

    if (pmcsdk_capture.backend == PMCSDK_BACKEND_AUTO)
        pmcsdk_own_thread_finish(&probe);
    if (result != 0)
        STORE(pmcsdk_capture.counters_allowed, false, RELAXED);
    pmcsdk_counters_note_warm();
    pmcsdk_lock(&pmcsdk_registry.lock);
    pass(sys_now_ns());
    reviews.wants_warmth = false;
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

static uint64_t choose_pause(uint64_t now_ns)
{
    if (reviews.has_news)
        stay_brisk_until(now_ns + SETTLING_NS);
    reviews.has_news = false;
    reviews.is_brisk = now_ns < reviews.brisk_until_ns;
    return reviews.is_brisk ? BRISK_PAUSE_NS : IDLE_PAUSE_NS;
}

uint64_t pmcsdk_reviews_tend(bool is_idle)
{
    const uint64_t now_ns = sys_now_ns();
    const bool has_requests = EXCHANGE(pmcsdk_capture.has_review_requests, false, ACQUIRE);

    if (plan_time_event(&pmcsdk_capture.plan) < 0)
        return IDLE_PAUSE_NS;
    pmcsdk_lock(&pmcsdk_registry.lock);
    if (now_ns >= reviews.next_pass_ns && !is_idle)
        pass(now_ns);
    if (has_requests)
        serve_requests(now_ns);
    const bool wants_warmth = reviews.wants_warmth;
    const uint64_t pause_ns = choose_pause(now_ns);

    pmcsdk_unlock(&pmcsdk_registry.lock);
    if (wants_warmth)
        warm_up();
    return pause_ns;
}
