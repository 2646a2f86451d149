#include "client/net/shard.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

// A healthy broker says nothing between pings, however little patience the user has.
enum { QUIET_MS = 2 * PING_INTERVAL_MS };

status_t shard_open(shard_t *shard, slice_t endpoint, const char *keys, err_t *err) {
    shard->endpoint = text_copy(endpoint);
    digest_random_hex(shard->name, CLIENT_NAME_BYTES);
    calls_init(&shard->calls);
    link_options_t options = {
        .endpoint = shard->endpoint, .role = ROLE_CLIENT, .name = shard->name, .keys = keys};
    return link_open(&options, &shard->link, err);
}

void shard_release(shard_t *shard) {
    calls_release(&shard->calls);
    journal_release(&shard->journal);
    buffer_release(&shard->batch.encoded);
    buffer_release(&shard->frame);
    cJSON_Delete(shard->report);
    free(shard->endpoint);
}

void shard_send_log(shard_t *shard, int64_t now_ms, bool urgent) {
    if (journal_unsaved(&shard->journal) == 0) {
        return;
    }
    message_t header = {.name = slice_of(shard->name),
                        .fingerprint = slice_of(link_fingerprint(shard->link))};
    while (link_is_joined(shard->link) &&
           journal_take(&shard->journal, header, now_ms, urgent, &shard->frame)) {
        link_send_frame(shard->link, buffer_slice(&shard->frame));
    }
}

void shard_send_calls(shard_t *shard) {
    calls_t *calls = &shard->calls;
    while (calls->cancelled.count > 0) {
        size_t count = calls->cancelled.count;
        count = count < WIRE_MAX_ITEMS ? count : WIRE_MAX_ITEMS;
        calls->cancelled.count -= count;
        link_send(shard->link,
                  &(message_t){.type = MESSAGE_CANCEL,
                               .ids = {calls->cancelled.at + calls->cancelled.count, count}});
    }
    while (link_is_joined(shard->link) && calls_take(calls, &shard->batch)) {
        link_send_batch(shard->link, MESSAGE_REQUEST, &shard->batch);
    }
}

static void on_welcome(shard_t *shard, const message_t *welcome) {
    shard->welcomed = true;
    shard->logging = welcome->logging;
    shard->workers = welcome->workers;
    calls_restart(&shard->calls, welcome);
    journal_rewind(&shard->journal);
    if (shard->wants_report) {
        link_send(shard->link, &(message_t){.type = MESSAGE_STATUS});
    }
}

static void on_report(shard_t *shard, message_t *message) {
    if (shard->wants_report && cJSON_IsObject(message->report)) {
        shard->wants_report = false;
        cJSON_Delete(shard->report);
        shard->report = message->report;
        message->report = NULL;
    }
}

status_t shard_handle(shard_t *shard, packet_t *packet, int64_t now_ms, err_t *err) {
    message_t *message = &packet->message;
    shard->packets++;
    switch (message->type) {
    case MESSAGE_WELCOME:
        on_welcome(shard, message);
        break;
    case MESSAGE_PONG:
        shard->workers = message->workers;
        break;
    case MESSAGE_REFUSED:
        return err_set(err, OPTFLEET_REFUSED, "the broker at %s refused: %.*s", shard->endpoint,
                       SLICE_ARGS(message->message));
    case MESSAGE_REPLY:
        shard->replies++;
        calls_answer(&shard->calls, packet);
        break;
    case MESSAGE_LOGGED:
        text_print(shard->log_complaint, sizeof shard->log_complaint, "%.*s",
                   SLICE_ARGS(message->message));
        journal_acknowledge(&shard->journal, message, now_ms);
        break;
    case MESSAGE_REPORT:
        on_report(shard, message);
        break;
    default:
        break;
    }
    return OPTFLEET_OK;
}

static status_t give_up(const shard_t *shard, missing_t missing, int64_t limit_ms, err_t *err) {
    double seconds = (double)limit_ms / 1000;
    uint64_t rows = journal_unsaved(&shard->journal);
    char unsaved[80] = "";
    if (rows > 0) {
        text_print(unsaved, sizeof unsaved, " (%" PRIu64 " unsaved rows are kept for a retry)",
                   rows);
    }
    if (missing == MISSING_BROKER) {
        const char *trouble = link_trouble(shard->link);
        return err_set(err, OPTFLEET_UNAVAILABLE, "no broker has answered at %s for %g s%s; %s",
                       shard->endpoint, seconds, unsaved,
                       *trouble ? trouble : "check the endpoint, or start one with 'optfleet up'");
    }
    if (missing == MISSING_WORKER) {
        return err_set(err, OPTFLEET_UNAVAILABLE,
                       "the fleet has had no worker for %g s; start one with 'optfleet worker "
                       "--connect %s'",
                       seconds, shard->endpoint);
    }
    return err_set(
        err, OPTFLEET_UNAVAILABLE, "the log has made no progress for %g s%s: %s", seconds, unsaved,
        shard->log_complaint[0] ? shard->log_complaint : "check that 'optfleet logger' is running");
}

shard_wait_t shard_wait_begin(const shard_t *shard, int64_t limit_ms) {
    return (shard_wait_t){
        .timeout = {limit_ms, {[MISSING_BROKER] = link_is_joined(shard->link) ? -QUIET_MS : 0}},
        .packets = shard->packets,
        .replies = shard->replies,
        .saved = journal_progress(&shard->journal),
    };
}

status_t shard_wait_check(const shard_t *shard, shard_wait_t *shard_wait, int64_t elapsed_ms,
                          bool for_log, err_t *err) {
    int64_t *without_ms = shard_wait->timeout.without_ms;
    bool has_rows = journal_unsaved(&shard->journal) > 0;
    bool is_needed = !shard->welcomed || shard->wants_report || (has_rows && for_log) ||
                     shard->calls.sent.count + shard->calls.unsent.count > 0;
    if (shard->packets != shard_wait->packets || !is_needed) {
        without_ms[MISSING_BROKER] = -QUIET_MS;
    }
    if (shard->replies != shard_wait->replies || shard->workers > 0 ||
        shard->calls.sent.count == 0 || for_log) {
        without_ms[MISSING_WORKER] = 0;
    }
    if (journal_progress(&shard->journal) != shard_wait->saved || !has_rows || !for_log) {
        without_ms[MISSING_LOGGER] = 0;
    }
    *shard_wait = (shard_wait_t){shard_wait->timeout, shard->packets, shard->replies,
                                 journal_progress(&shard->journal)};
    missing_t missing = wait_timeout_spend(&shard_wait->timeout, elapsed_ms);
    return missing == MISSING_NOTHING ? OPTFLEET_OK
                                      : give_up(shard, missing, shard_wait->timeout.limit_ms, err);
}
