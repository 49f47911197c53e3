/* Keeping the sampling signal deliverable in threads that block every signal.
 *
 * A blanket mask says "no signals here, please" and is about none in particular, so we leave ours
 * out of it, and show it to the host as blocked. A mask that picks out our signal shows that the
 * host has a use for it. Everything here is signal-safe. */
#pragma once

#include "src/kern_iface/sys.h"

/* It holds most signals, or every one that we could sample with, as the mask of nss-systemd
 * does. */
bool pmcsdk_mask_is_blanket(signal_set mask);

/* The signal to keep deliverable from now on, or 0. Before the first start it is SIGURG, which is
 * ignored by default: a thread's mask cannot be changed from outside later. */
void pmcsdk_mask_keep_open(int signo);
int pmcsdk_mask_kept_open(void);

/* The signals of faults to keep deliverable too. Where one is blocked, a fault ends the process
 * with no handler, and so with no incident. */
void pmcsdk_mask_keep_faults_open(signal_set faults);

/* The host has blocked these, in a mask that is no blanket. */
void pmcsdk_mask_note_named(signal_set signals);

/* The host itself has opened these signals in a thread that blocks the rest. */
void pmcsdk_mask_note_opened(signal_set signals);

/* The mask that a thread should really have, given the one that the host asks for or it has now. */
signal_set pmcsdk_mask_settle(signal_set mask);

/* The mask that the host believes a thread to have, given its real one. */
signal_set pmcsdk_mask_as_host_sees(signal_set mask);

/* Whether we have ever left `signo` out of a thread's mask. */
bool pmcsdk_mask_was_pierced(int signo);
