/* Holding a thread that has crashed, until its incident is written.
 *
 * The handler then gives the signals of crashes back to the host, and sends the same signal again
 * with the same details. So the host's own handler runs, or the process dies, by the kernel's doing
 * and just as without us. Everything here is signal-safe. */
#pragma once

#include "src/capture/crash.h"
#include "src/kern_iface/sys.h"

/* Those that the CPU raises, which the kernel delivers by force where they are blocked. */
#define FAULT_SIGNALS                                                                              \
    (signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |          \
     signal_bit(SIGTRAP))
#define CRASH_SIGNALS (FAULT_SIGNALS | signal_bit(SIGABRT))

/* ---- For the handler ---- */

/* Returns when the incident is written, or the time is up. `is_fatal`: the process will then die.
 */
void pmcsdk_crash_hold(const siginfo_t *info, const ucontext_t *context, bool is_fatal);

/* ---- For the thread that writes incidents ---- */

/* Changes at a crash, or when it is rung. */
extern uint32_t pmcsdk_crash_bell;
void pmcsdk_crash_ring(void);

/* Until when a crashed thread waits, by the monotonic clock; 0 unless one is waiting now. */
uint64_t pmcsdk_crash_deadline_ns(void);

void pmcsdk_crashes_read(struct crashes *crashes);
void pmcsdk_crashes_release(void);

/* ---- For the rest ---- */

/* Whether a signal may be caught again after the last crash. A handler of the host's may use faults
 * for its own ends, so it gets them unhindered for a minute. */
bool pmcsdk_crashes_may_catch(bool host_has_handler);

/* Before an exit, which must not overtake a crash that we are holding up. */
void pmcsdk_crashes_await(void);

/* In a forked child. */
void pmcsdk_crashes_forget(void);
