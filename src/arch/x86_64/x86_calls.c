/* For x86-64 and i386. Their instructions cannot be read backwards, so these match bytes, and other
 * bytes may look the same. */
#include "src/arch/calls.h"

enum { IS_64_BIT = sizeof(uintptr_t) == 8, PROLOGUE_BYTES = 96 };

static uintptr_t after(uintptr_t address, uint64_t distance)
{
    return address + (uintptr_t)(intptr_t)(int32_t)distance;
}

/* i386's stubs reach their GOT through EBX, which is unknown. */
static uintptr_t past_stub(const struct machine_code *code, uintptr_t address)
{
    uintptr_t at = address;

    at += (code_fetch(code, at, 4) & 0xfeffffff) == 0xfa1e0ff3 ? 4 : 0; /* endbr */
    at += code_fetch(code, at, 1) == 0xf2;                              /* bnd */
    const uint64_t jump = code_fetch(code, at, 6);
    if ((uint16_t)jump == 0x25ff)
        return (uintptr_t)code_fetch(code, after(IS_64_BIT ? at + 6 : 0, jump >> 16),
                                     sizeof(uintptr_t));
    return !IS_64_BIT && (uint16_t)jump == 0xa3ff ? 0 : address;
}

/* The length of an instruction that is an opcode and this operand, without prefixes. */
static unsigned length_with(uint8_t operand, uint8_t index)
{
    const unsigned mode = operand >> 6, base = operand & 7;
    const bool has_index = mode != 3 && base == 4;
    const bool is_absolute = mode == 0 && (has_index ? index & 7 : base) == 5;

    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

bool pmcsdk_arch_call_before(const struct machine_code *code, uintptr_t return_address,
                             uintptr_t *target)
{
    const uint64_t before = code_fetch(code, return_address - 8, 8);
    uint8_t first;

    *target = after(return_address, before >> 32);
    if ((uint8_t)(before >> 24) == 0xe8 && code->read(code->object, *target, &first, 1)) {
        *target = past_stub(code, *target);
        return true;
    }
    *target = 0;
    for (unsigned length = 2; length <= 7; length++) {
        const uint64_t call = before >> 8 * (8 - length);

        if ((call & 0x38ff) == 0x10ff &&
            length_with((uint8_t)(call >> 8), (uint8_t)(call >> 16)) == length)
            return true;
    }
    return false;
}

/* The length of an instruction at `at` that lowers the stack pointer by a constant, or 0. */
static unsigned lowers_stack(const struct machine_code *code, uintptr_t at, uintptr_t *bytes)
{
    uint64_t word = code_fetch(code, at, 8);

    if (IS_64_BIT && (uint8_t)word != 0x48)
        return 0;
    word >>= IS_64_BIT ? 8 : 0;
    if ((word & 0x80ffff) == 0x00ec83 || (word & 0xffffff) == 0x80c483) { /* sub; add $-128 */
        *bytes += (uint8_t)(word >> 16);
        return 3 + IS_64_BIT;
    }
    if ((uint16_t)word != 0xec81 || (int32_t)(word >> 16) < 0)
        return 0;
    *bytes += (uint32_t)(word >> 16);
    return 6 + IS_64_BIT;
}

/* With -fstack-clash-protection, a page at a time, and each is touched by an `or` or a `mov`
 * of the word on top. */
static unsigned probe_length(const struct machine_code *code, uintptr_t at)
{
    const uint64_t word = code_fetch(code, at + IS_64_BIT, 3);

    return word == 0x240c83 ? 4 + IS_64_BIT : word == 0x2404c7 ? 7 + IS_64_BIT : 0;
}

uintptr_t pmcsdk_arch_locals_bytes(const struct machine_code *code, uintptr_t start, uintptr_t end)
{
    uintptr_t at = start, bytes = 0;
    unsigned length = 0;

    while (at < min_u64(end, start + PROLOGUE_BYTES) &&
           (length = lowers_stack(code, at, &bytes)) == 0)
        at++;
    while (length != 0 && probe_length(code, at + length) != 0) {
        at += length + probe_length(code, at + length);
        length = lowers_stack(code, at, &bytes);
    }
    return bytes;
}
