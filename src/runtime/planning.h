/* From the events that the settings name to a plan, and the watches and loans that are added
 * later. */
#pragma once

#include "src/capture/plan.h"
#include "src/model/epoch.h"
#include "src/settings/settings.h"

/* If events need the program's allocations, checks that those reach us, and makes the sampler's
 * table. An optional event gets a refusal instead of failing. Returns 0 or -errno. */
int pmcsdk_plan_prepare_heap(struct settings *settings, struct error *error);
int pmcsdk_plan_prepare_heap_of(struct event_list *list, size_t memory_bytes, struct error *error);

/* `settings` have passed pmcsdk_settings_check_events(). An optional event that cannot work is left
 * out, and with none left, `cpu` is sampled. */
void pmcsdk_plan_from(const struct settings *settings, struct plan *plan);

/* Warns of what differs from what was asked. */
void pmcsdk_plan_note(const struct settings *settings);

/* These add to a plan, and return 0 or -errno: the watches of the plan in force; and checked events
 * that a window has asked for, at `hz` unless that is 0. The second changes nothing if it fails. */
int pmcsdk_plan_keep_watches(struct plan *plan, struct error *error);
int pmcsdk_plan_borrow(struct plan *plan, const struct event_list *list, uint32_t hz,
                       struct error *error);

/* An empty epoch that admits just those borrowed events; or NULL. */
struct epoch *pmcsdk_plan_pattern(const struct plan *plan, const struct event_list *list,
                                  uint32_t hz);

bool pmcsdk_plan_is_in_force(const struct plan *plan);

/* pmcsdk_watch(), for the holder of the life cycle's lock while the profiler runs. */
int pmcsdk_plan_watch(const char *name, const volatile void *address, size_t bytes, unsigned hz,
                      struct error *error);
