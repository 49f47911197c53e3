/* Listing a folder without opendir(), which allocates. */
#pragma once

#include "src/base/util.h"

typedef void name_visitor(const char *name, void *argument);

/* Visits every entry, "." and ".." too. False if the folder could not be read to its end. */
bool pmcsdk_each_in_folder(const char *path, name_visitor *visit, void *argument);
