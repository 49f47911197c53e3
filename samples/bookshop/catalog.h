/* The shop's books, in an SQLite database in memory. Each answer is a JSON text for the caller to
 * free, or NULL if there is none. Thread-safe. */
#pragma once

#include <stdbool.h>

enum { CATALOG_BOOKS = 2000 };

bool catalog_open(void);
void catalog_close(void);

char *catalog_book(long id);
char *catalog_bestsellers(void);

/* The books with a word like `word` in their title. It forgives a typing mistake. */
char *catalog_search(const char *word);
