/* Making an epoch smaller. Its lightest rows lose their detail and become "[other]", and every sum
 * stays what it was. */
#pragma once

#include "src/model/epoch.h"

/* A copy of about `bytes` or less, without the timeline; NULL if there is no memory. If anything is
 * folded, the copy has a warning that begins with `cause` and ends with `remedy`. */
struct epoch *pmcsdk_epoch_fold(const struct epoch *from, size_t bytes, const char *cause,
                                const char *remedy);

/* Replaces the epoch by such a copy. False, leaving it as it was, if there is no memory. */
bool pmcsdk_epoch_fold_in_place(struct epoch **epoch, size_t bytes, const char *cause,
                                const char *remedy);

/* A copy that has a stack or two for each event, and its slow calls without their stacks; or NULL.
 */
struct epoch *pmcsdk_epoch_without_stacks(const struct epoch *from);
