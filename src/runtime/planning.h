/* From the events that the settings name to a plan, and watches that are added later. */
#pragma once

#include "src/capture/plan.h"
#include "src/settings/settings.h"

/* If events need the program's allocations, checks that those reach us, and makes the sampler's
 * table. An optional event gets a refusal instead of failing. Returns 0 or -errno. */
int pmcsdk_plan_prepare_heap(struct settings *settings, struct error *error);

/* `settings` have passed pmcsdk_settings_check_events(). An optional event that cannot work is left
 * out, and with none left, `cpu` is sampled. Notes what differs from what was asked. */
void pmcsdk_plan_from(const struct settings *settings, struct plan *plan);

/* pmcsdk_watch(), for the holder of the life cycle's lock while the profiler runs. */
int pmcsdk_plan_watch(const char *name, const volatile void *address, size_t bytes, unsigned hz,
                      struct error *error);
