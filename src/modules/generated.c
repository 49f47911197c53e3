#include "src/modules/generated.h"

#include "src/kern_iface/proc.h"
#include "src/kern_iface/sys.h"

#include <unistd.h>

static pid_t pid;
static uint64_t fingerprint;

void pmcsdk_generated_begin(void)
{
    if (pid != sys_getpid())
        fingerprint = mix_bits(sys_clock_ns(CLOCK_REALTIME)) ^ (uint64_t)sys_getpid();
    pid = sys_getpid();
}

struct module_info pmcsdk_generated_module(void)
{
    return (struct module_info){
        .kind = MODULE_MAPPING, .path = GENERATED_PATH, .build_id = "", .fingerprint = fingerprint};
}

uint64_t pmcsdk_generated_since_unix_ns(void)
{
    const uint64_t start_ns =
        pmcsdk_proc_start_time(0) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));

    return excess(sys_clock_ns(CLOCK_REALTIME), excess(sys_clock_ns(CLOCK_BOOTTIME), start_ns));
}
