/* Names of functions and variables, from the symbol tables of a module's files. */
#pragma once

#include "src/symbols/lookup.h"
#include "src/symbols/module_files.h"

/* Answers the queries for which nothing has been read. The tables are read in one pass, so the
 * memory that it takes depends only on the number of queries. */
void pmcsdk_read_symbol_tables(struct lookup *lookup, struct module_files *files);
