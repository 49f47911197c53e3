/* Incidents: the reason, what every thread is doing, and the last half minute, in files of their
 * own. Writing one needs no lock of the dumps'. */
#pragma once

#include "src/capture/crash.h"
#include "src/settings/settings.h"

enum { MAX_REASON_BYTES = 511 };

/* While none of our threads runs. `settings` must stay as they are until the next call. */
void pmcsdk_incidents_configure(const struct settings *settings);

/* Has the service thread see to one soon. Any thread may call these; neither waits. The second is
 * for pmcsdk_trigger(), and does nothing within a minute of its last. */
void pmcsdk_incident_ask(const char *reason);
void pmcsdk_incident_ask_for_host(const char *reason);

bool pmcsdk_incidents_are_due(void);

/* These need a thread of our own, which may open files. They say on stderr what they have written.
 */
void pmcsdk_incidents_write_due(void);

/* It calls no malloc(), and gives up on lines that would not be found by `deadline_ns`. */
void pmcsdk_incident_write_crash(const struct crashes *crashes, uint64_t deadline_ns);

/* In a forked child, which numbers its own and adds its pid to their names. */
void pmcsdk_incidents_forget(void);
