/* The pauses that the parts of the service thread's round may ask for. The shortest holds. */
#pragma once

#include "src/base/util.h"

#define BRISK_PAUSE_NS (100 * NS_PER_MS)
#define CALM_PAUSE_NS NS_PER_S
#define IDLE_PAUSE_NS (10 * NS_PER_S)
