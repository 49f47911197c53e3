/* The wild functions of both PowerPC ports. The testing.c that includes this first defines
 * SAVES_BOTH, the rules that say where a frame keeps r31 and the return address. */
#pragma once

#include "tests/hosts/assembly.h"

#define COUNT_DOWN "1: addic. 3, 3, -1\n bne 1b\n"
#define WITH_JUNK "mr 5, 31\n mflr 6\n mr 31, 4\n" COUNT_DOWN "mr 31, 5\n mtctr 6\n bctr\n"

ASSEMBLE(undescribed, WITH_JUNK);
ASSEMBLE(trusts_junk, DESCRIBED(".cfi_def_cfa 31, 32\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x1800000\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         DESCRIBED("", "mflr 6\n bl 2f\n li 0, 172\n sc\n2:" COUNT_DOWN "mtlr 6\n blr\n"));

/* The frame is at the address that the frame pointer points to: breg31 0; deref. */
ASSEMBLE(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x8f, 0, 0x06\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(runs_on_junk, DESCRIBED(".cfi_def_cfa_offset 32\n" SAVES_BOTH,
                                 "mr 5, 1\n mr 1, 4\n" COUNT_DOWN "mr 1, 5\n blr\n"));
ASSEMBLE_AS_DATA(COUNT_DOWN "blr\n");
