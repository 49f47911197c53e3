/* Names for the stubs through which a module calls others, which have no symbols. */
#pragma once

#include "src/symbols/elf_file.h"

/* Writes "NAME@plt", and sets `start` to the stub's. False if the address is in no stub. */
bool pmcsdk_name_stub(struct elf_file *file, uint64_t address, char *name, size_t size,
                      uint64_t *start);
