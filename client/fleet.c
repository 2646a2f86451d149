// The public calls on a fleet as a whole.
#include "client/env/episode_log.h"
#include "client/net/reports.h"
#include "client/net/session.h"
#include "client/util/sized.h"
#include "common/wire/address.h"

#include <unistd.h>

enum { CONNECT_TIMEOUT_MS = 5000, PATIENCE_MS = 60000 };

static status_t check_options(const optfleet_options_t *options, err_t *err) {
    if (options->endpoint &&
        (options->workers || options->log || options->record || options->commit_interval_ms ||
         options->batch_rows || options->cache_mb || options->no_cache || options->cache_dir ||
         options->cache_dir_mb || options->cpu)) {
        return err_set(
            err, OPTFLEET_BAD_ARGUMENT,
            "workers, log, cache and cpu are settings of a private fleet; for the one at "
            "%s, give them to 'optfleet up'",
            options->endpoint);
    }
    if (options->keys && !options->endpoint) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "keys are for a shared fleet; name its endpoint too");
    }
    return session_check_limit(options->step_timeout_ms | options->memory_mb |
                                   options->connect_timeout_ms | options->patience_ms,
                               err);
}

static bool is_welcomed(void *fleet) {
    const optfleet_t *own = fleet;
    for (size_t i = 0; i < own->shard_count; i++) {
        if (!own->shards[i].welcomed) {
            return false;
        }
    }
    return true;
}

static slice_t trim(slice_t text) {
    size_t blanks = strspn(text.data, " ");
    text = (slice_t){text.data + blanks, text.size - blanks};
    while (text.size > 0 && text.data[text.size - 1] == ' ') {
        text.size--;
    }
    return text;
}

static status_t open_shards(optfleet_t *fleet, const char *keys, err_t *err) {
    const char *commas = fleet->private_fleet ? "" : ","; // $TMPDIR may hold one
    fleet->shards = memory_new(MOST_SHARDS, sizeof(shard_t));
    for (const char *at = fleet->endpoint; fleet->shard_count < MOST_SHARDS; at++) {
        slice_t endpoint = {at, strcspn(at, commas)};
        TRY(shard_open(&fleet->shards[fleet->shard_count++], trim(endpoint), keys, err));
        at += endpoint.size;
        if (!*at) {
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT, "a client takes at most %d endpoints", MOST_SHARDS);
}

// An endpoint file is for a broker that may be starting just now.
static int64_t connect_limit_ms(const optfleet_t *fleet, const optfleet_options_t *options) {
    if (options->connect_timeout_ms) {
        return (int64_t)options->connect_timeout_ms;
    }
    for (size_t i = 0; i < fleet->shard_count; i++) {
        if (address_file(fleet->shards[i].endpoint)) {
            return fleet->patience_ms;
        }
    }
    return CONNECT_TIMEOUT_MS;
}

static status_t join(optfleet_t *fleet, const optfleet_options_t *options, err_t *err) {
    const char *endpoint = options->endpoint;
    if (!endpoint) {
        TRY(private_start(options, &fleet->private_fleet, err));
        endpoint = private_endpoint(fleet->private_fleet);
    }
    fleet->endpoint = text_copy(slice_of(endpoint));
    TRY(open_shards(fleet, options->keys, err));
    fleet->open = true;
    return session_wait(fleet, (wait_t){is_welcomed, fleet, connect_limit_ms(fleet, options)}, err);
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
    status_t status = join(made, &own, error);
    if (status != OPTFLEET_OK) {
        optfleet_abandon(&made);
    }
    *fleet = made;
    return status;
}

status_t optfleet_flush(optfleet_t *fleet, err_t *error) {
    return session_wait(fleet, (wait_t){session_is_flushed, fleet, .for_log = true}, error);
}

status_t optfleet_close(optfleet_t **fleet, err_t *error) {
    if (*fleet && (*fleet)->pid == getpid()) {
        episode_log_settle_all(*fleet);
        TRY(optfleet_flush(*fleet, error));
    }
    optfleet_abandon(fleet);
    return OPTFLEET_OK;
}

void optfleet_abandon(optfleet_t **fleet) {
    // In a forked child the socket's threads are gone, and the private fleet is the parent's.
    if (*fleet && (*fleet)->pid == getpid()) {
        (*fleet)->open = false;
        for (size_t i = 0; i < (*fleet)->shard_count; i++) {
            link_close(&(*fleet)->shards[i].link);
        }
        private_stop(&(*fleet)->private_fleet);
    }
    session_release(fleet);
}

status_t optfleet_poll(optfleet_t *fleet, err_t *error) {
    return session_poll(fleet, error);
}

status_t optfleet_report(optfleet_t *fleet, char **json, err_t *error) {
    *json = NULL;
    TRY(session_poll(fleet, error)); // takes in any answer to an earlier call that was given up
    for (size_t i = 0; i < fleet->shard_count; i++) {
        fleet->shards[i].wants_report = true;
        link_send(fleet->shards[i].link, &(message_t){.type = MESSAGE_STATUS});
    }
    status_t status = session_wait(fleet, (wait_t){session_has_report, fleet}, error);
    for (size_t i = 0; i < fleet->shard_count; i++) {
        fleet->shards[i].wants_report = false;
    }
    TRY(status);
    *json = reports_merge(fleet->shards, fleet->shard_count);
    return OPTFLEET_OK;
}

const char *optfleet_endpoint(const optfleet_t *fleet) {
    return fleet->endpoint;
}

uint64_t optfleet_worker_count(const optfleet_t *fleet) {
    uint64_t workers = 0;
    for (size_t i = 0; i < fleet->shard_count; i++) {
        workers += fleet->shards[i].workers;
    }
    return workers;
}

unsigned optfleet_llvm_major(const optfleet_t *fleet) {
    const char *fingerprint = "";
    for (size_t i = 0; fleet->open && i < fleet->shard_count && !*fingerprint; i++) {
        fingerprint = link_fingerprint(fleet->shards[i].link);
    }
    return (unsigned)strtoul(fingerprint + strcspn(fingerprint, "0123456789"), NULL, 10);
}
