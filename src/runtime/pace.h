/* How long the service thread rests between its rounds. A wake-up finds every cache cold, and costs
 * more than the samples of a tenth of a second do. So rounds are brisk only while something is
 * changing. */
#pragma once

#include "src/capture/pauses.h"

/* What must be done often, and is too little for a round. Returns how soon it is due again, or 0 if
 * it has found a reason for one. */
typedef uint64_t pace_chore(void);

/* Returns when the doorbell rings, or after `pause_ns`; but a pause above CALM_PAUSE_NS lasts only
 * while the host uses no CPU. Returns whether it has used none. */
bool pmcsdk_pace_rest(uint64_t pause_ns, pace_chore *chore);
