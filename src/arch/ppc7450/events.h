/* The events of the PowerPC 7450, which libpfm4 lacks. It has six counters, and most events can be
 * counted by only one or two of them. */
#pragma once

#include "src/base/util.h"

/* The prefix of its names, which is also what the kernel calls the platform. */
#define PPC7450_TABLE "ppc7450"

enum { PPC7450_COUNTERS = 6, PPC7450_MAX_THRESHOLD = 63 };

/* A name has two rows if its code differs between counters. */
struct ppc7450_event {
    const char *name;
    uint8_t counters; /* bit 0 stands for counter 1 */
    uint8_t code;
};

extern const struct ppc7450_event pmcsdk_ppc7450_events[];
extern const size_t pmcsdk_ppc7450_event_count;

bool pmcsdk_ppc7450_is_present(void);

/* The first row of that name, in any letter case, or NULL. */
const struct ppc7450_event *pmcsdk_ppc7450_find(const char *name);

bool pmcsdk_ppc7450_takes_threshold(const struct ppc7450_event *event);

/* The raw code that Linux wants. */
uint64_t pmcsdk_ppc7450_encode(const struct ppc7450_event *event, unsigned threshold);

/* Gives each code of a group a counter of its own, and changes a code to its name's other row where
 * that takes it. False if there is no way, or the thresholds differ: the CPU has only one. */
bool pmcsdk_ppc7450_fit(uint64_t *codes, unsigned count);
