#include "src/settings/address.h"

#include "src/base/ascii.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BACKLOG = 128 };

static bool parse_host(char *host, uint16_t port, union address *address)
{
    const size_t length = strlen(host);

    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(port);
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(port);
    address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return length == 0 || pmcsdk_same_word(host, "localhost") ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int pmcsdk_address_parse(const char *text, union address *address, struct error *why)
{
    const char *colon = strrchr(text, ':'), *digits = colon != NULL ? colon + 1 : text;
    const size_t digit_count = strspn(digits, "0123456789");
    const unsigned long port = strtoul(digits, NULL, 10);
    char host[INET6_ADDRSTRLEN + 3];

    memset(address, 0, sizeof *address);
    if (text[0] == '\0')
        return 0;
    if (digit_count == 0 || digits[digit_count] != '\0' || port > UINT16_MAX)
        return pmcsdk_fail(why, EINVAL,
                           "expected a port up to 65535, alone or after an address, such as 6060, "
                           "0.0.0.0:6060 or [::1]:6060");
    (void)snprintf(host, sizeof host, "%.*s", colon != NULL ? (int)(colon - text) : 0, text);
    if (!parse_host(host, (uint16_t)port, address))
        return pmcsdk_fail(why, EINVAL,
                           "expected localhost or a numeric address before the port, such as "
                           "0.0.0.0:6060 or [::1]:6060; names are not looked up");
    return 0;
}

bool pmcsdk_address_is_loopback(const union address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;

    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

struct address_name pmcsdk_address_name(const union address *address)
{
    const bool is_v4 = address->any.sa_family == AF_INET;
    struct address_name name;
    char host[INET6_ADDRSTRLEN] = "";

    inet_ntop(address->any.sa_family,
              is_v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr, host,
              sizeof host);
    (void)snprintf(name.text, sizeof name.text, is_v4 ? "%s:%u" : "[%s]:%u", host,
                   address_port(address));
    return name;
}

static const char *remedy_for(int code)
{
    switch (code) {
    case EADDRINUSE:
        return "give PMCSDK_LISTEN another port, or 0 for any that is free";
    case EACCES:
        return "give PMCSDK_LISTEN a port above 1023";
    default:
        return "give PMCSDK_LISTEN an address of this machine, or only a port";
    }
}

int pmcsdk_address_listen(union address *address, struct error *error)
{
    const int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t bytes = address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    const int yes = 1; /* or a restart would wait for the last run's connections to time out */

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(fd, &address->any, bytes) == 0 && listen(fd, BACKLOG) == 0 &&
        getsockname(fd, &address->any, &bytes) == 0)
        return fd;

    const int code = errno;
    if (fd >= 0)
        close(fd);
    return pmcsdk_fail(error, code, "cannot listen on %s: %s; %s",
                       pmcsdk_address_name(address).text, pmcsdk_errno_text(code),
                       remedy_for(code));
}
