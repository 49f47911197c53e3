#include "src/capture/lifetimes.h"

struct chunks pmcsdk_lifetimes;
struct observer_bell pmcsdk_observer_bell __attribute__((aligned(64)));
