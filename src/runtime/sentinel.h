/* The thread that checks the triggers, and writes the incident of a crash. It exists only if there
 * are triggers, and waits from the start, since after a crash no thread could safely be created.
 * The caller holds the life cycle's lock, or is the service thread. */
#pragma once

#include "src/settings/trigger_rules.h"

/* While it is paused. `rules` must stay as they are until the next call. */
void pmcsdk_sentinel_configure(const struct trigger_rules *rules);

void pmcsdk_sentinel_resume(void);
void pmcsdk_sentinel_pause(void);

/* In a forked child. */
void pmcsdk_sentinel_forget(void);

/* `rules` are those that it was configured with. One that stays does not fire again for the same
 * episode. */
void pmcsdk_sentinel_change(struct trigger_rules *rules, const struct trigger_rules *wanted);
