/* The signals that we borrow from the host, and how we step aside when it wants one.
 *
 * While a signal is ours, the host sees the action that it last set. When it installs a handler for
 * the sampling signal, blocks it by name or waits for it, we move to the next free one. Our handler
 * stays in front of the host's as a relay, because other threads move only at their next sample. */
#pragma once

#include "src/base/error.h"
#include "src/kern_iface/sys.h"

/* `sample_signal` is 0 for the first that is free, and `dump_signal` 0 for none. Fails, taking
 * nothing, only if a signal that was asked for by name is the host's. Returns 0 or -errno. */
int pmcsdk_signals_borrow(int sample_signal, int dump_signal, struct error *error);

/* The sampling signal and the dump signal, as far as they are ours. Signal-safe. */
signal_set pmcsdk_signals_borrowed(void);

/* Has `last_words` called before SIGINT, SIGTERM or SIGHUP ends the process by default. */
void pmcsdk_signals_catch_endings(void (*last_words)(void));

/* Begins or ends standing in front of the host at a crash: see crashes.h. */
void pmcsdk_signals_catch_crashes(bool is_wanted);

/* The service thread's round: notices handlers that were installed behind our back, and warns. */
void pmcsdk_signals_tend(void);

/* Whether the dump signal has come since the last call. */
bool pmcsdk_signals_take_dump_request(void);

/* For the wrappers; all are signal-safe. The first returns false if libc should do it instead. */
bool pmcsdk_signals_set_action(int signo, const struct sigaction *action, struct sigaction *old);
void pmcsdk_signals_note_wait(signal_set signals);

/* Returns what to give the kernel in place of `signals`. */
signal_set pmcsdk_signals_note_mask(int how, signal_set signals);

void pmcsdk_signals_before_fork(void);
void pmcsdk_signals_after_fork(void);

/* In its place, in the child. */
void pmcsdk_signals_forget(void);
