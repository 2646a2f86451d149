// The public calls on a fleet as a whole.
#include "client/net/session.h"
#include "client/sized.h"

#include <unistd.h>

enum { CONNECT_TIMEOUT_MS = 5000, PATIENCE_MS = 60000 };

static status_t check_options(const optfleet_options_t *options, err_t *err) {
    if (options->endpoint && (options->workers || options->log || options->cache_mb ||
                              options->no_cache || options->cpu)) {
        return err_set(
            err, OPTFLEET_BAD_ARGUMENT,
            "workers, log, cache and cpu are settings of a private fleet; for the one at "
            "%s, give them to 'optfleet up'",
            options->endpoint);
    }
    return session_check_limit(options->step_timeout_ms | options->memory_mb |
                                   options->connect_timeout_ms | options->patience_ms,
                               err);
}

static bool is_welcomed(void *fleet) {
    return ((const optfleet_t *)fleet)->welcomed;
}

static status_t join(optfleet_t *fleet, const optfleet_options_t *options, err_t *err) {
    const char *endpoint = options->endpoint;
    if (!endpoint) {
        TRY(private_start(options, &fleet->private_fleet, err));
        endpoint = private_endpoint(fleet->private_fleet);
    }
    fleet->endpoint = text_copy(slice_of(endpoint));
    link_options_t link = {.endpoint = endpoint, .role = ROLE_CLIENT, .name = fleet->name};
    TRY(link_open(&link, &fleet->link, err));
    uint64_t limit_ms = options->connect_timeout_ms;
    return session_wait(
        fleet, (wait_t){is_welcomed, fleet, limit_ms ? (int64_t)limit_ms : CONNECT_TIMEOUT_MS},
        err);
}

status_t optfleet_open(const optfleet_options_t *options, optfleet_t **fleet, err_t *error) {
    optfleet_options_t own;
    *fleet = NULL;
    TRY(sized_copy(&own, sizeof own, options, error));
    TRY(check_options(&own, error));
    optfleet_t *made = memory_new(1, sizeof *made);
    made->references = 1;
    made->pid = getpid();
    made->wake_fd = -1;
    made->interrupt = (interrupt_t){own.interrupt, own.interrupt_context};
    made->patience_ms = own.patience_ms ? (int64_t)own.patience_ms : PATIENCE_MS;
    made->step_timeout_ms = own.step_timeout_ms;
    made->memory_mb = own.memory_mb;
    digest_random_hex(made->name, CLIENT_NAME_BYTES);
    calls_init(&made->calls);
    status_t status = join(made, &own, error);
    if (status != OPTFLEET_OK) {
        optfleet_abandon(&made);
    }
    *fleet = made;
    return status;
}

static bool is_flushed(void *fleet) {
    return journal_unsaved(&((const optfleet_t *)fleet)->journal) == 0;
}

status_t optfleet_flush(optfleet_t *fleet, err_t *error) {
    return session_wait(fleet, (wait_t){is_flushed, fleet, .for_log = true}, error);
}

status_t optfleet_close(optfleet_t **fleet, err_t *error) {
    if (*fleet && (*fleet)->pid == getpid()) {
        TRY(optfleet_flush(*fleet, error));
    }
    optfleet_abandon(fleet);
    return OPTFLEET_OK;
}

void optfleet_abandon(optfleet_t **fleet) {
    // In a forked child the socket's threads are gone, and the private fleet is the parent's.
    if (*fleet && (*fleet)->pid == getpid()) {
        link_close(&(*fleet)->link);
        private_stop(&(*fleet)->private_fleet);
    }
    session_release(fleet);
}

status_t optfleet_poll(optfleet_t *fleet, err_t *error) {
    return session_poll(fleet, error);
}

static bool has_report(void *fleet) {
    return !((const optfleet_t *)fleet)->wants_report;
}

status_t optfleet_report(optfleet_t *fleet, char **json, err_t *error) {
    TRY(session_poll(fleet, error)); // takes in any answer to an earlier call that was given up
    fleet->wants_report = true;
    link_send(fleet->link, &(message_t){.type = MESSAGE_STATUS});
    status_t status = session_wait(fleet, (wait_t){has_report, fleet}, error);
    fleet->wants_report = false;
    *json = fleet->report;
    fleet->report = NULL;
    if (status != OPTFLEET_OK) {
        free(*json);
        *json = NULL;
    }
    return status;
}

const char *optfleet_endpoint(const optfleet_t *fleet) {
    return fleet->endpoint;
}

uint64_t optfleet_worker_count(const optfleet_t *fleet) {
    return fleet->workers;
}

unsigned optfleet_llvm_major(const optfleet_t *fleet) {
    const char *fingerprint = fleet->link ? link_fingerprint(fleet->link) : "";
    return (unsigned)strtoul(fingerprint + strcspn(fingerprint, "0123456789"), NULL, 10);
}
