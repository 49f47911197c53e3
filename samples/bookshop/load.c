/* Customers for the bookshop: bookshop_load PORT SECONDS [REQUESTS [CUSTOMERS]]. They stay past
 * the time until they have made so many requests. Connects to loopback only. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_CUSTOMERS = 64, MOST_REQUESTS = 1000000, MOST_SECONDS = 600 };

struct customer {
    pthread_t thread;
    double until;
    long least, served;
    uint16_t port;
    bool failed;
};

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* One request in twenty is a search, and most of those are the library's. */
static bool send_request(int fd, long number)
{
    static const char *const words[] = {"lighthose", "labirinth", "observatory", "archipelago"};
    static const char *const tenants[] = {"library", "school", "kiosk"};
    const char *tenant = number % 20 == 0 && number % 100 != 0 ? tenants[0] : tenants[number % 3];
    char rest[80];

    (void)snprintf(rest, sizeof rest, " HTTP/1.1\r\nHost: localhost\r\nX-Tenant: %s\r\n\r\n",
                   tenant);
    if (number % 20 == 0)
        return dprintf(fd, "GET /search?q=%s%s", words[number / 20 % 4], rest) > 0;
    if (number % 5 == 0)
        return dprintf(fd, "GET /bestsellers%s", rest) > 0;
    return dprintf(fd, "GET /books/%ld%s", 1 + number * 37 % 1000, rest) > 0;
}

static bool read_response(FILE *in)
{
    static const char length_header[] = "Content-Length:";
    char text[16384];
    size_t length = 0;

    if (fgets(text, sizeof text, in) == NULL || strncmp(text, "HTTP/1.1 200", 12) != 0)
        return false;
    while (fgets(text, sizeof text, in) != NULL && text[0] != '\r')
        if (strncmp(text, length_header, strlen(length_header)) == 0)
            length = strtoul(text + strlen(length_header), NULL, 10);
    return length > 0 && length <= sizeof text && fread(text, 1, length, in) == length;
}

static void *shop(void *argument)
{
    struct customer *customer = argument;
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons(customer->port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct timeval patience = {.tv_sec = 10};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    FILE *in = fd >= 0 ? fdopen(fd, "r") : NULL;

    customer->failed = in == NULL ||
                       setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
                       connect(fd, (const struct sockaddr *)&address, sizeof address) != 0;
    while (!customer->failed && customer->served < MOST_REQUESTS &&
           seconds_now() <
               customer->until + (customer->served < customer->least ? MOST_SECONDS : 0)) {
        customer->failed = !send_request(fd, customer->served) || !read_response(in);
        customer->served += !customer->failed;
    }
    if (in != NULL)
        (void)fclose(in);
    return NULL;
}

int main(int count, char **arguments)
{
    const bool is_complete = count >= 3 && count <= 5;
    const long port = is_complete ? strtol(arguments[1], NULL, 10) : 0;
    const double seconds = is_complete ? strtod(arguments[2], NULL) : 0;
    const long least = count >= 4 ? strtol(arguments[3], NULL, 10) : 0;
    const long crowd = count == 5 ? strtol(arguments[4], NULL, 10) : 2;
    struct customer customers[MOST_CUSTOMERS];
    long served = 0;
    bool failed = false;

    if (port < 1 || port > UINT16_MAX || !(seconds > 0 && seconds <= MOST_SECONDS) || crowd < 1 ||
        crowd > MOST_CUSTOMERS) {
        (void)fputs("usage: bookshop_load PORT SECONDS [REQUESTS [CUSTOMERS]]\n", stderr);
        return 2;
    }
    for (int i = 0; i < crowd; i++) {
        customers[i] = (struct customer){
            .port = (uint16_t)port, .until = seconds_now() + seconds, .least = least / crowd};
        if (pthread_create(&customers[i].thread, NULL, shop, &customers[i]) != 0)
            return 1;
    }
    for (int i = 0; i < crowd; i++) {
        pthread_join(customers[i].thread, NULL);
        served += customers[i].served;
        failed |= customers[i].failed;
    }
    printf("%ld requests served%s\n", served, failed ? ", and then one failed" : "");
    return failed;
}
