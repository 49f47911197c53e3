#include "samples/bookshop/catalog.h"

#include <ctype.h>
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_WORD = 31 };

static const char schema[] =
    "CREATE TABLE books(id INTEGER PRIMARY KEY, title TEXT, sold INTEGER);"
    "CREATE INDEX by_sales ON books(sold);"
    "CREATE TEMP TABLE words AS SELECT key AS n, value AS word FROM json_each('["
    "\"Architecture\",\"Lighthouse\",\"Mountains\",\"Cartographer\",\"Midnight\",\"Orchard\","
    "\"Expedition\",\"Labyrinth\",\"Harbour\",\"Clockmaker\",\"Wilderness\",\"Observatory\","
    "\"Inheritance\"]');"
    "INSERT INTO books(title, sold)"
    " SELECT 'The ' || a.word || ' of the ' || b.word || ' ' || c.word,"
    "        (a.n * 7919 + b.n * 104729 + c.n * 1299709) %% 9973"
    " FROM words a, words b, words c LIMIT %d";

static sqlite3 *first_connection; /* keeps the database alive */
static pthread_key_t connection_key;

/* How many letters must be added, removed or changed to turn one word into the other. This is the
 * hot spot: it fills the whole table, even for words that are plainly too different to match. */
static int edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (int)(i + j);
                continue;
            }
            const int change = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) !=
                                                     tolower((unsigned char)b[j - 1]));
            const int skip =
                1 + (cost[i - 1][j] < cost[i][j - 1] ? cost[i - 1][j] : cost[i][j - 1]);
            cost[i][j] = change < skip ? change : skip;
        }
    }
    return cost[a_length][b_length];
}

/* The SQL function resembles(title, word). */
static void title_resembles(sqlite3_context *context, int count, sqlite3_value **values)
{
    const char *title = (const char *)sqlite3_value_text(values[0]);
    const char *word = (const char *)sqlite3_value_text(values[1]);
    bool found = false;

    (void)count;
    while (title != NULL && word != NULL && *title != '\0' && !found) {
        const size_t length = strcspn(title, " ");

        found = length <= LONGEST_WORD &&
                edit_distance(title, length, word, strnlen(word, LONGEST_WORD)) <= 1;
        title += length + strspn(title + length, " ");
    }
    sqlite3_result_int(context, found);
}

static sqlite3 *connect_to_catalog(void)
{
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    sqlite3 *connection = NULL;

    if (sqlite3_open_v2("file:/bookshop?vfs=memdb", &connection, flags, NULL) == SQLITE_OK &&
        sqlite3_create_function(connection, "resembles", 2, SQLITE_UTF8, NULL, title_resembles,
                                NULL, NULL) == SQLITE_OK)
        return connection;
    sqlite3_close(connection);
    return NULL;
}

static void disconnect(void *connection)
{
    sqlite3_close(connection);
}

bool catalog_open(void)
{
    char *sql = sqlite3_mprintf(schema, CATALOG_BOOKS);

    first_connection = connect_to_catalog();
    const bool filled = sql != NULL && first_connection != NULL &&
                        sqlite3_exec(first_connection, sql, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(sql);
    return filled && pthread_key_create(&connection_key, disconnect) == 0;
}

void catalog_close(void)
{
    disconnect(first_connection);
}

static sqlite3_stmt *prepare(const char *sql)
{
    PMC_SCOPE();
    sqlite3 *connection = pthread_getspecific(connection_key);
    sqlite3_stmt *statement = NULL;

    if (connection == NULL) {
        connection = connect_to_catalog();
        pthread_setspecific(connection_key, connection);
    }
    sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    return statement;
}

static char *query(sqlite3_stmt *statement)
{
    PMC_SCOPE();
    const unsigned char *json =
        sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_text(statement, 0) : NULL;
    char *answer = json != NULL ? strdup((const char *)json) : NULL;

    sqlite3_finalize(statement);
    return answer;
}

#define BOOK "json_object('id', id, 'title', title, 'sold', sold)"

char *catalog_book(long id)
{
    sqlite3_stmt *statement = prepare("SELECT " BOOK " FROM books WHERE id = ?");

    sqlite3_bind_int64(statement, 1, id);
    return query(statement);
}

char *catalog_bestsellers(void)
{
    return query(prepare("SELECT json_group_array(" BOOK
                         ") FROM (SELECT * FROM books ORDER BY sold DESC LIMIT 50)"));
}

char *catalog_search(const char *word)
{
    sqlite3_stmt *statement = prepare("SELECT json_group_array(" BOOK ") FROM (SELECT * FROM books"
                                      " WHERE resembles(title, ?) ORDER BY title LIMIT 20)");

    sqlite3_bind_text(statement, 1, word, -1, SQLITE_TRANSIENT);
    return query(statement);
}
