#include "broker/endpoint.h"

#include "common/base/memory.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SCHEME_BYTES = sizeof "tcp://" - 1, LOOPBACK_NETWORK = 127 };

const char *endpoint_file(const char *endpoint) {
    bool is_file = slice_starts_with(slice_of(endpoint), "ipc://") && endpoint[SCHEME_BYTES] != '@';
    return is_file ? endpoint + SCHEME_BYTES : NULL;
}

static status_t malformed(const char *endpoint, err_t *err) {
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "cannot bind to '%.200s': an endpoint is tcp://HOST:PORT or ipc://PATH",
                   endpoint);
}

static bool is_loopback(slice_t host) {
    char text[ENDPOINT_SIZE];
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']') {
        struct in6_addr address;
        text_print(text, sizeof text, "%.*s", (int)host.size - 2, host.data + 1);
        return inet_pton(AF_INET6, text, &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
    }
    struct in_addr address;
    text_print(text, sizeof text, "%.*s", SLICE_ARGS(host));
    return slice_is(host, "lo") || (inet_pton(AF_INET, text, &address) == 1 &&
                                    ntohl(address.s_addr) >> 24 == LOOPBACK_NETWORK);
}

// ZeroMQ itself reads "80x" as 80, and 65616 as 80 too.
static bool is_port(const char *text) {
    bool is_number = *text && text[strspn(text, "0123456789")] == '\0';
    return strcmp(text, "*") == 0 || (is_number && strtoull(text, NULL, 10) <= UINT16_MAX);
}

bool endpoint_split(const char *address, char host[ENDPOINT_SIZE], uint16_t *port) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !is_port(colon + 1) || strchr(address, '/')) {
        return false;
    }
    int brackets = address[0] == '[' && colon[-1] == ']';
    text_print(host, ENDPOINT_SIZE, "%.*s", (int)(colon - address) - 2 * brackets,
               address + brackets);
    *port = (uint16_t)strtoul(colon + 1, NULL, 10);
    return true;
}

static status_t prepare_tcp(const char *endpoint, bool may_be_public, char *prepared, err_t *err) {
    const char *address = endpoint + SCHEME_BYTES;
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !is_port(colon + 1)) {
        return malformed(endpoint, err);
    }
    slice_t host = {address, (size_t)(colon - address)};
    if (slice_is(host, "localhost")) {
        host = slice_of("127.0.0.1");
    }
    if (!may_be_public && !is_loopback(host)) {
        return err_set(err, OPTFLEET_REFUSED,
                       "anyone who reaches %s could run code on the workers; add --keys or "
                       "--endpoint-file, bind to 127.0.0.1, or add --insecure on a trusted network",
                       endpoint);
    }
    bool any_port = strtoull(colon + 1, NULL, 10) == 0;
    text_print(prepared, ENDPOINT_SIZE, "tcp://%.*s:%s", SLICE_ARGS(host),
               any_port ? "*" : colon + 1);
    return OPTFLEET_OK;
}

// Only a refused connection shows that the socket's owner is gone.
static bool is_abandoned(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_print(address.sun_path, sizeof address.sun_path, "%s", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return false;
    }
    bool refused = connect(probe, (const struct sockaddr *)&address, sizeof address) != 0 &&
                   errno == ECONNREFUSED;
    close(probe);
    return refused;
}

static status_t check_ipc(const char *endpoint, err_t *err) {
    size_t most = sizeof((struct sockaddr_un){0}).sun_path - 1;
    size_t size = strlen(endpoint + SCHEME_BYTES);
    if (size == 0) {
        return malformed(endpoint, err);
    }
    if (size > most) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "an ipc path is limited to %zu bytes, and '%.200s' has %zu; choose a "
                       "shorter one",
                       most, endpoint + SCHEME_BYTES, size);
    }
    const char *path = endpoint_file(endpoint);
    struct stat found;
    if (!path || lstat(path, &found) != 0) {
        return OPTFLEET_OK;
    }
    if (!S_ISSOCK(found.st_mode)) {
        return err_set(err, OPTFLEET_SYSTEM,
                       "cannot bind to %s: it exists and is not a socket; choose another path",
                       endpoint);
    }
    if (!is_abandoned(path)) {
        return err_set(err, OPTFLEET_SYSTEM,
                       "cannot bind to %s: it is in use; stop its owner or choose another path",
                       endpoint);
    }
    return OPTFLEET_OK;
}

status_t endpoint_prepare(const char *endpoint, bool may_be_public, char prepared[ENDPOINT_SIZE],
                          err_t *err) {
    slice_t text = slice_of(endpoint);
    if (slice_starts_with(text, "ipc://")) {
        text_print(prepared, ENDPOINT_SIZE, "%s", endpoint);
        return check_ipc(endpoint, err);
    }
    return slice_starts_with(text, "tcp://") && text.size < ENDPOINT_SIZE
               ? prepare_tcp(endpoint, may_be_public, prepared, err)
               : malformed(endpoint, err);
}
