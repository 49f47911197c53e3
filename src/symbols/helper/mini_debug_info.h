/* MiniDebugInfo: a table of symbols that is compressed into the section .gnu_debugdata. */
#pragma once

#include "src/symbols/helper/answers.h"

/* Answers each address that is in one of its functions, with that name alone. */
void pmcsdk_read_mini_debug_info(struct answers *answers, int elf_fd);
