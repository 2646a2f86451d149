#include "broker/advertise.h"

#include "common/os/file.h"
#include "common/os/host.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

status_t advertise_check(const char *host, err_t *err) {
    static const char NAME[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    size_t size = strlen(host);
    bool is_ipv6 = host[0] == '[' && host[size - 1] == ']';
    if (size == 0 || size >= HOST_NAME_SIZE || (!is_ipv6 && host[strspn(host, NAME)])) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--advertise takes a host's name or address with no port, not '%.200s'",
                       host);
    }
    return OPTFLEET_OK;
}

// A line of the table starts with an interface and a destination.
static bool has_default_route(const buffer_t *routes, const char *interface) {
    char start[IF_NAMESIZE + 16];
    text_print(start, sizeof start, "\n%s\t00000000\t", interface);
    return strstr(buffer_slice(routes).data, start) != NULL;
}

static void find_own_address(char text[INET_ADDRSTRLEN]) {
    struct in_addr best = {htonl(INADDR_LOOPBACK)};
    int best_rank = 0;
    SCOPED_BUFFER routes = {0};
    file_read("/proc/net/route", 16 * MIB, &routes, NULL);
    struct ifaddrs *all = NULL;
    for (const struct ifaddrs *at = getifaddrs(&all) == 0 ? all : NULL; at; at = at->ifa_next) {
        bool usable = at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
                      (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
        int rank = usable ? 1 + has_default_route(&routes, at->ifa_name) : 0;
        if (rank > best_rank) {
            struct sockaddr_in address;
            memcpy(&address, at->ifa_addr, sizeof address);
            best = address.sin_addr;
            best_rank = rank;
        }
    }
    freeifaddrs(all);
    inet_ntop(AF_INET, &best, text, INET_ADDRSTRLEN);
}

void advertise(const char *bound, const char *host, char advertised[ENDPOINT_SIZE]) {
    slice_t text = slice_of(bound);
    char own[INET_ADDRSTRLEN];
    if (!host &&
        (slice_starts_with(text, "tcp://0.0.0.0:") || slice_starts_with(text, "tcp://[::]:"))) {
        find_own_address(own);
        host = own;
    }
    if (host && slice_starts_with(text, "tcp://")) {
        text_print(advertised, ENDPOINT_SIZE, "tcp://%s%s", host, strrchr(bound, ':'));
    } else {
        text_print(advertised, ENDPOINT_SIZE, "%s", bound);
    }
}
