/* What the shop remembers of each visitor. */
#pragma once

/* Notes that the visitor has seen that page. Thread-safe. */
void session_visit(const char *tenant, const char *url);
