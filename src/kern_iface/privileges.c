#include "src/kern_iface/privileges.h"

#include <linux/securebits.h>
#include <string.h>
#include <sys/prctl.h>

bool pmcsdk_privileges_of(pid_t tid, struct privileges *privileges)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};

    *privileges = (struct privileges){.secure_bits = tid == 0 ? SYS(prctl, PR_GET_SECUREBITS) : 0};
    return SYS(capget, &header, privileges->capabilities) == 0 && privileges->secure_bits >= 0;
}

static bool have_same_capabilities(const struct privileges *a, const struct privileges *b)
{
    return memcmp(a->capabilities, b->capabilities, sizeof a->capabilities) == 0;
}

bool pmcsdk_privileges_are_equal(const struct privileges *a, const struct privileges *b)
{
    return a->secure_bits == b->secure_bits && have_same_capabilities(a, b);
}

/* It makes only calls that the host must have made itself, so no seccomp filter minds. */
bool pmcsdk_privileges_adopt(const struct privileges *wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct privileges own;

    if (!pmcsdk_privileges_of(0, &own))
        return false;
    if ((own.secure_bits ^ wanted->secure_bits) == SECBIT_KEEP_CAPS)
        SYS(prctl, PR_SET_KEEPCAPS, (wanted->secure_bits & SECBIT_KEEP_CAPS) != 0);
    else if (own.secure_bits != wanted->secure_bits)
        SYS(prctl, PR_SET_SECUREBITS, wanted->secure_bits);
    if (!have_same_capabilities(&own, wanted))
        SYS(capset, &header, wanted->capabilities);
    return pmcsdk_privileges_of(0, &own) && pmcsdk_privileges_are_equal(&own, wanted);
}
