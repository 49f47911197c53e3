#include "src/signals/signals.h"

#include "src/capture/masks.h"
#include "src/capture/overflow.h"
#include "src/capture/registry.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/sync.h"
#include "src/settings/signal_names.h"
#include "src/signals/actions.h"
#include "src/signals/crashes.h"
#include "src/signals/ignored.h"
#include "src/signals/signal_advice.h"
#include "src/signals/waiting.h"

#include <errno.h>

enum { SIGNALS = 65 };

/* What our handler does with a signal that is no overflow. */
enum role { ROLE_NONE, ROLE_SAMPLE, ROLE_RELAY, ROLE_DUMP, ROLE_ENDING, ROLE_CRASH };

/* SIGURG comes first, because it is ignored by default: a stray one can harm nobody. */
static const int candidates[] = {SIGURG, SIGPROF, SIGVTALRM};

static const struct timespec no_wait = {0, 0};

static struct masked_lock lock;

static struct {
    int roles[SIGNALS];
    struct sigaction host_actions[SIGNALS];
    pid_t pid; /* a vfork() child shares this memory, but not our handlers */
    bool may_move;
    int dump_signal;
    signal_set endings, crashes;
    signal_set unblocked; /* during a sample, because the host ignores them */
    void (*last_words)(void);

    /* Written without the lock. */
    signal_set named;  /* the host has picked these out, to block them or wait for them */
    signal_set wanted; /* of those, the ones that it means to receive */
    signal_set waited; /* it waits for these, perhaps among all others */
    bool seen_blanket;
    bool dump_requested;
} signals;

static THREAD_LOCAL int followed_signal = SIGURG;

static void on_other_signal(int signo, siginfo_t *info, ucontext_t *context, bool is_overflow);

static int role_of(int signo)
{
    return LOAD(signals.roles[signo], RELAXED);
}

/* ---- Taking and returning; the lock is held ---- */

/* Brings our record of the signal up to date with the kernel's, and returns the host's action. */
static const struct sigaction *look_up(int signo)
{
    struct sigaction actual = {.sa_handler = SIG_DFL};

    __sigaction(signo, NULL, &actual);
    if (actual.sa_sigaction != pmcsdk_on_signal) {
        NEXT(sigaction)(signo, NULL, &signals.host_actions[signo]);
        STORE(signals.roles[signo], ROLE_NONE, RELAXED);
    }
    return &signals.host_actions[signo];
}

static void set_role(int signo, enum role role)
{
    const struct sigaction *host = &signals.host_actions[signo];
    struct sigaction action = {.sa_flags = SA_RESTART | SA_ONSTACK};

    set_signals_in(&action.sa_mask, role == ROLE_SAMPLE ? ~signals.unblocked : ALL_SIGNALS);
    if (role == ROLE_NONE || (role == ROLE_RELAY && is_handler(host)))
        action = *host;
    if (role != ROLE_NONE) {
        action.sa_sigaction = pmcsdk_on_signal;
        action.sa_flags = (int)(((unsigned)action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    }
    if (pmcsdk_on_other_signal == NULL)
        pmcsdk_on_other_signal = on_other_signal;
    STORE(signals.pid, sys_getpid(), RELAXED);
    STORE(signals.roles[signo], role, RELAXED);
    /* ThreadSanitizer's would put our handler off until the stack had changed. */
    (role != ROLE_NONE ? __sigaction : NEXT(sigaction))(signo, &action, NULL);
}

static void sample_on(int signo)
{
    if (signo != 0)
        set_role(signo, ROLE_SAMPLE);
    STORE(pmcsdk_capture.signo, signo, RELAXED);
    pmcsdk_mask_keep_open(signo);
}

static void leave_unblocked(signal_set ignored)
{
    const int sample = pmcsdk_mask_kept_open();

    if (EXCHANGE(signals.unblocked, ignored, RELAXED) != ignored && sample != 0 &&
        look_up(sample) && role_of(sample) == ROLE_SAMPLE)
        set_role(sample, ROLE_SAMPLE);
}

static int first_signal_outside(signal_set avoided)
{
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (!is_handler(look_up(candidates[i])) && candidates[i] != signals.dump_signal &&
            (avoided & signal_bit(candidates[i])) == 0)
            return candidates[i];
    return 0;
}

/* One that the host has only blocked, perhaps for a moment long ago, is better than none. */
static int first_free_signal(signal_set blocked_now)
{
    const int untouched = first_signal_outside(LOAD(signals.named, RELAXED) | blocked_now);
    return untouched != 0 ? untouched
                          : first_signal_outside(LOAD(signals.wanted, RELAXED) | blocked_now);
}

/* `signo` was looked up, and is the one that is kept open. */
static void step_aside(int signo, signal_set blocked_now)
{
    const bool running = LOAD(pmcsdk_capture.running, RELAXED);

    FETCH_OR(signals.named, signal_bit(signo), RELAXED);
    sample_on(running && signals.may_move ? first_free_signal(blocked_now | signal_bit(signo)) : 0);
    set_role(signo, role_of(signo) != ROLE_NONE || pmcsdk_mask_was_pierced(signo) ? ROLE_RELAY
                                                                                  : ROLE_NONE);
}

static bool may_catch_crash(int signo, const struct sigaction *host)
{
    return (signals.crashes & signal_bit(signo)) != 0 && host->sa_handler != SIG_IGN &&
           pmcsdk_crashes_may_catch(is_handler(host));
}

/* Also takes them back some time after a crash, and from a handler that was installed behind our
 * back. */
static void tend_crash_signals(void)
{
    for (int signo = 1; signo < SIGNALS; signo++) {
        if ((CRASH_SIGNALS & signal_bit(signo)) == 0)
            continue;
        const struct sigaction *host = look_up(signo);

        if (role_of(signo) == ROLE_NONE && may_catch_crash(signo, host))
            set_role(signo, ROLE_CRASH);
        else if (role_of(signo) == ROLE_CRASH && signals.crashes == 0)
            set_role(signo, ROLE_NONE);
    }
}

/* ---- Following a move ---- */

/* The thread is armed on the new signal before it blocks the old, so none of ours is left
 * waiting. */
static void follow_move(void)
{
    followed_signal = pmcsdk_mask_kept_open();
    pmcsdk_threads_rearm_caller();
    const signal_set mask = sys_mask(SIG_BLOCK, 0);
    sys_mask(SIG_SETMASK, pmcsdk_mask_settle(mask));
}

static bool is_our_process(void)
{
    const pid_t pid = LOAD(signals.pid, RELAXED);
    return pid == 0 || pid == sys_getpid();
}

static void give_up_if_named(signal_set named)
{
    if ((named & ~LOAD(signals.named, RELAXED)) != 0 && is_our_process())
        FETCH_OR(signals.named, named, RELAXED);
    if ((named & signal_bit(pmcsdk_mask_kept_open())) != 0 && is_our_process()) {
        pmcsdk_lock(&lock);
        const int signo = pmcsdk_mask_kept_open();
        if ((named & signal_bit(signo)) != 0) {
            look_up(signo);
            step_aside(signo, named);
        }
        pmcsdk_unlock(&lock);
    }
    if (followed_signal != pmcsdk_mask_kept_open() && is_our_process())
        follow_move();
}

/* ---- Signals that are not samples ---- */

static void act_by_default(int signo)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};

    if (signo != SIGURG && signo != SIGWINCH) {
        NEXT(sigaction)(signo, &by_default, NULL);
        SYS(tgkill, sys_getpid(), sys_gettid(), signo);
    }
}

static void act_for_host(int signo, siginfo_t *info, ucontext_t *context)
{
    pmcsdk_lock(&lock);
    const struct sigaction action = signals.host_actions[signo];
    if (((unsigned)action.sa_flags & SA_RESETHAND) != 0)
        signals.host_actions[signo].sa_handler = SIG_DFL;
    pmcsdk_unlock(&lock);

    if (!is_handler(&action))
        pmcsdk_waiting_note_signal(signo, context, pmcsdk_signals_borrowed());
    if (action.sa_handler == SIG_DFL)
        act_by_default(signo);
    else if (is_handler(&action) && (action.sa_flags & SA_SIGINFO) != 0)
        action.sa_sigaction(signo, info, context);
    else if (is_handler(&action))
        action.sa_handler(signo);
}

static void send_again(siginfo_t *info)
{
    if (info->si_code == SI_TKILL)
        SYS(rt_tgsigqueueinfo, sys_getpid(), sys_gettid(), info->si_signo, info);
    else if (SYS(rt_sigqueueinfo, sys_getpid(), info->si_signo, info) != 0)
        SYS(kill, sys_getpid(), info->si_signo);
}

/* `signo` is blocked in its handler and may stay so, so one of ours that came meanwhile is
 * removed. */
static void follow_move_in_handler(int signo, ucontext_t *context)
{
    const signal_set set = signal_bit(signo);
    siginfo_t info = {0};

    followed_signal = pmcsdk_mask_kept_open();
    pmcsdk_threads_rearm_caller();
    while (SYS(rt_sigtimedwait, &set, &info, &no_wait, sizeof set) == signo) {
        if (!pmcsdk_is_overflow(&info)) {
            send_again(&info);
            break;
        }
    }
    set_signals_in(&context->uc_sigmask, pmcsdk_mask_settle(signals_in(&context->uc_sigmask)));
}

/* The host's own signal has come to a thread where the host believes it blocked. We block it after
 * all and send it again, until it reaches a thread that wants it or is left pending. */
static void pass_on(int signo, siginfo_t *info, ucontext_t *context)
{
    pmcsdk_waiting_note_signal(signo, context, pmcsdk_signals_borrowed());
    if (role_of(signo) == ROLE_SAMPLE && (LOAD(signals.waited, RELAXED) & signal_bit(signo)) == 0)
        return; /* nobody would ever have taken it */
    FETCH_OR(signals.wanted, signal_bit(signo), RELAXED);
    give_up_if_named(signal_bit(signo));
    follow_move_in_handler(signo, context);
    send_again(info);
}

/* It takes no lock: a thread that forks may hold ours, and wait for one that the crashed one holds.
 */
static void on_crash(int signo, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    const signal_set mask = signals_in(&context->uc_sigmask);
    const bool seems_blocked = (pmcsdk_mask_as_host_sees(mask) & signal_bit(signo)) != 0;

    /* The kernel would have kept it waiting if it was sent, and ended the process for a fault. */
    if (seems_blocked && info->si_code <= 0) {
        set_signals_in(&context->uc_sigmask, mask | signal_bit(signo));
        send_again(info);
        return;
    }
    if (is_our_process())
        pmcsdk_crash_hold(info, context,
                          seems_blocked || !is_handler(&signals.host_actions[signo]));
    for (int each = 1; each < SIGNALS; each++)
        if (role_of(each) == ROLE_CRASH)
            NEXT(sigaction)(each, &signals.host_actions[each], NULL);
    if (seems_blocked)
        NEXT(sigaction)(signo, &by_default, NULL);
    SYS(rt_tgsigqueueinfo, sys_getpid(), sys_gettid(), signo, info);
}

static void on_other_signal(int signo, siginfo_t *info, ucontext_t *context, bool is_overflow)
{
    const signal_set mask = signals_in(&context->uc_sigmask);
    const int role = role_of(signo), host_errno = errno;

    if ((CRASH_SIGNALS & signal_bit(signo)) != 0) {
        on_crash(signo, info, context);
    } else if (is_overflow) {
        follow_move_in_handler(signo, context);
    } else if (role == ROLE_DUMP) {
        STORE(signals.dump_requested, true, RELAXED);
        pmcsdk_doorbell_ring();
        pmcsdk_waiting_note_signal(signo, context, pmcsdk_signals_borrowed());
    } else if (role == ROLE_ENDING) {
        signals.last_words();
        act_by_default(signo);
    } else if (((pmcsdk_mask_as_host_sees(mask) ^ mask) & signal_bit(signo)) != 0 &&
               is_our_process()) {
        pass_on(signo, info, context);
    } else if (role != ROLE_NONE) {
        act_for_host(signo, info, context);
        return; /* errno is the host's handler's business */
    }
    errno = host_errno;
}

/* ---- The wrappers' side ---- */

static bool is_watched(int signo)
{
    return signal_bit(signo) != 0 &&
           (role_of(signo) != ROLE_NONE || signo == pmcsdk_mask_kept_open() ||
            ((LOAD(signals.endings, RELAXED) | LOAD(signals.crashes, RELAXED)) &
             signal_bit(signo)) != 0);
}

static void take_action(int signo, const struct sigaction *action)
{
    const int role = role_of(signo);

    signals.host_actions[signo] = *action;
    if (signo == pmcsdk_mask_kept_open() && is_handler(action))
        step_aside(signo, 0);
    else if (role == ROLE_SAMPLE || role == ROLE_RELAY ||
             (role == ROLE_DUMP && !is_handler(action)))
        set_role(signo, (enum role)role);
    else if ((signals.endings & signal_bit(signo)) != 0 && action->sa_handler == SIG_DFL)
        set_role(signo, ROLE_ENDING);
    else if (may_catch_crash(signo, action))
        set_role(signo, ROLE_CRASH);
    else
        set_role(signo, ROLE_NONE);
}

/* Comes before the host's handler is in place, so that it does not run inside ours. The way back is
 * left to the next round, since some hosts ignore SIGPIPE around every write. */
static void block_unless_ignored(int signo, const struct sigaction *action)
{
    const bool was_unblocked = (LOAD(signals.unblocked, RELAXED) & signal_bit(signo)) != 0;

    if (!pmcsdk_ignored_note(signo, action) && was_unblocked) {
        pmcsdk_lock(&lock);
        leave_unblocked(signals.unblocked & ~signal_bit(signo));
        pmcsdk_unlock(&lock);
    }
}

bool pmcsdk_signals_set_action(int signo, const struct sigaction *action, struct sigaction *old)
{
    if (action != NULL && is_our_process())
        block_unless_ignored(signo, action);
    if (!is_watched(signo))
        return false;
    if (!is_our_process()) {
        if (NEXT(sigaction)(signo, action, old) == 0 && old != NULL &&
            old->sa_sigaction == pmcsdk_on_signal)
            *old = signals.host_actions[signo];
        return true;
    }

    /* Copies, so that a bad pointer faults outside the lock; and the two may be the same. */
    const struct sigaction wanted =
        action != NULL ? *action : (struct sigaction){.sa_handler = SIG_DFL};
    pmcsdk_lock(&lock);
    const struct sigaction before = *look_up(signo);
    if (action != NULL && wanted.sa_sigaction != pmcsdk_on_signal)
        take_action(signo, &wanted);
    pmcsdk_unlock(&lock);
    if (old != NULL)
        *old = before;
    give_up_if_named(0);
    return true;
}

signal_set pmcsdk_signals_note_mask(int how, signal_set set)
{
    const bool blanket = pmcsdk_mask_is_blanket(set);
    const signal_set ours = signal_bit(pmcsdk_mask_kept_open());

    const signal_set named = how != SIG_UNBLOCK && !blanket ? set : 0;

    pmcsdk_mask_note_named(named);
    give_up_if_named(named);
    if (how == SIG_UNBLOCK && !blanket)
        pmcsdk_mask_note_opened(set);
    if (how == SIG_UNBLOCK || !blanket)
        return set;
    STORE(signals.seen_blanket, true, RELAXED);
    pmcsdk_mask_note_opened(~set & (ours | FAULT_SIGNALS));
    return set & pmcsdk_mask_settle(set);
}

void pmcsdk_signals_note_wait(signal_set set)
{
    const bool blanket = pmcsdk_mask_is_blanket(set);

    if (!blanket && (set & ~LOAD(signals.wanted, RELAXED)) != 0)
        FETCH_OR(signals.wanted, set, RELAXED);
    give_up_if_named(blanket ? 0 : set);
    if ((set & ~LOAD(signals.waited, RELAXED)) == 0 || !is_our_process())
        return;
    pmcsdk_lock(&lock);
    FETCH_OR(signals.waited, set, RELAXED);
    /* Before the first start we have no handler, and a thread whose mask we pierced would lose
     * it. */
    const int ours = pmcsdk_mask_kept_open();
    if ((set & signal_bit(ours)) != 0 && !is_handler(look_up(ours)) && role_of(ours) == ROLE_NONE)
        set_role(ours, ROLE_SAMPLE);
    if ((set & signal_bit(signals.dump_signal)) != 0 && role_of(signals.dump_signal) == ROLE_DUMP)
        set_role(signals.dump_signal, ROLE_NONE);
    pmcsdk_unlock(&lock);
}

/* ---- The profiler's side ---- */

static void warn_of_losses(int dump_signal)
{
    pmcsdk_advise_on_signals((struct signal_shortage){
        .dump_signal = dump_signal,
        .lacks_dump = dump_signal != 0 && role_of(dump_signal) != ROLE_DUMP,
        .lacks_sample = pmcsdk_mask_kept_open() == 0,
        .wanted_by_host = LOAD(signals.wanted, RELAXED)});
}

static void borrow(int sample_signal, int dump_signal)
{
    const int last_dump = signals.dump_signal, last_sample = pmcsdk_mask_kept_open();

    if (last_dump != 0 && last_dump != dump_signal && look_up(last_dump) &&
        role_of(last_dump) == ROLE_DUMP)
        set_role(last_dump, ROLE_NONE);
    STORE(signals.dump_signal, dump_signal, RELAXED);
    STORE(signals.dump_requested, false, RELAXED);
    signals.may_move = sample_signal == 0;

    sample_on(
        sample_signal != 0
            ? sample_signal
            : first_free_signal(pmcsdk_mask_is_blanket(lock.holder_mask) ? 0 : lock.holder_mask));
    if (last_sample != 0 && last_sample != pmcsdk_mask_kept_open() && look_up(last_sample) &&
        (role_of(last_sample) != ROLE_NONE || pmcsdk_mask_was_pierced(last_sample)))
        set_role(last_sample, ROLE_RELAY);
    if (dump_signal != 0 && !is_handler(look_up(dump_signal)) &&
        (LOAD(signals.waited, RELAXED) & signal_bit(dump_signal)) == 0)
        set_role(dump_signal, ROLE_DUMP);
    pmcsdk_ignored_survey();
    leave_unblocked(pmcsdk_ignored_signals());
}

int pmcsdk_signals_borrow(int sample_signal, int dump_signal, struct error *error)
{
    pmcsdk_lock(&lock);
    if (!pmcsdk_mask_is_blanket(lock.holder_mask))
        FETCH_OR(signals.named, lock.holder_mask, RELAXED);
    const bool taken =
        sample_signal != 0 && (is_handler(look_up(sample_signal)) ||
                               (LOAD(signals.wanted, RELAXED) & signal_bit(sample_signal)) != 0);
    if (!taken)
        borrow(sample_signal, dump_signal);
    pmcsdk_unlock(&lock);

    if (taken)
        return pmcsdk_fail(error, EBUSY,
                           "the sample signal is set to %s, which the program uses itself; "
                           "choose another, or 'auto'",
                           pmcsdk_signal_name(sample_signal).text);
    warn_of_losses(dump_signal);
    return 0;
}

signal_set pmcsdk_signals_borrowed(void)
{
    const int dump = LOAD(signals.dump_signal, RELAXED);

    return signal_bit(LOAD(pmcsdk_capture.signo, RELAXED)) |
           (role_of(dump) == ROLE_DUMP ? signal_bit(dump) : 0);
}

void pmcsdk_signals_catch_endings(void (*last_words)(void))
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

    pmcsdk_lock(&lock);
    signals.last_words = last_words;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        FETCH_OR(signals.endings, signal_bit(endings[i]), RELAXED);
        if (look_up(endings[i])->sa_handler == SIG_DFL && role_of(endings[i]) == ROLE_NONE)
            set_role(endings[i], ROLE_ENDING);
    }
    pmcsdk_unlock(&lock);
}

void pmcsdk_signals_catch_crashes(bool is_wanted)
{
    pmcsdk_lock(&lock);
    STORE(signals.crashes, is_wanted ? CRASH_SIGNALS : 0, RELAXED);
    pmcsdk_mask_keep_faults_open(is_wanted ? FAULT_SIGNALS : 0);
    if (is_wanted)
        lock.holder_mask = pmcsdk_mask_settle(lock.holder_mask);
    tend_crash_signals();
    pmcsdk_unlock(&lock);
}

static void tend_crash_signals_now_and_then(void)
{
    static unsigned rounds;

    if (signals.crashes != 0 && ++rounds % 10 == 0)
        tend_crash_signals();
}

void pmcsdk_signals_tend(void)
{
    pmcsdk_lock(&lock);
    tend_crash_signals_now_and_then();
    const int sample = pmcsdk_mask_kept_open(), dump = signals.dump_signal;
    if (dump != 0)
        look_up(dump);
    const bool lost = sample != 0 && look_up(sample) && role_of(sample) != ROLE_SAMPLE;
    if (lost)
        sample_on(signals.may_move || !is_handler(&signals.host_actions[sample])
                      ? first_free_signal(0)
                      : 0);
    leave_unblocked(pmcsdk_ignored_signals());
    pmcsdk_unlock(&lock);

    /* With no relay in place, the threads cannot be left to move by themselves. */
    if (lost)
        pmcsdk_threads_rearm_all();
    warn_of_losses(dump);
}

bool pmcsdk_signals_take_dump_request(void)
{
    const int signo = LOAD(signals.dump_signal, RELAXED);
    const signal_set set = signal_bit(signo);

    /* Where every thread blocks everything, no handler runs and the signal stays pending. */
    const bool pending = signo != 0 && role_of(signo) == ROLE_DUMP &&
                         LOAD(signals.seen_blanket, RELAXED) &&
                         (LOAD(signals.named, RELAXED) & set) == 0 &&
                         SYS(rt_sigtimedwait, &set, NULL, &no_wait, sizeof set) == signo;
    return EXCHANGE(signals.dump_requested, false, RELAXED) || pending;
}

void pmcsdk_signals_before_fork(void)
{
    pmcsdk_lock_for_fork(&lock);
}

void pmcsdk_signals_after_fork(void)
{
    pmcsdk_unlock_after_fork(&lock);
}

void pmcsdk_signals_forget(void)
{
    signals.pid = sys_getpid();
    signals.dump_requested = false;
    pmcsdk_crashes_forget();
    pmcsdk_unlock_after_fork(&lock);
}
