/* Finds out which file a loaded object came from, and where its code is in that file. */
#pragma once

#include "src/modules/loader_list.h"

/* `start` is the object's lowest address. The path holds until the next call, so the caller must
 * have the address map's lock. */
struct module pmcsdk_identify_module(const struct listed_object *object, uintptr_t start);
