/* The page without its data, which embed.sh makes. It is gzipped, so that a host maps less. */
#pragma once

#include <stddef.h>

extern const unsigned char pmcsdk_html_page[];
extern const size_t pmcsdk_html_page_bytes;
