#include "client/net/session.h"

#include "common/os/clock.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    // A healthy broker says nothing between pings, however little patience the user has.
    QUIET_MS = 2 * PING_INTERVAL_MS,
};

optfleet_t *session_retain(optfleet_t *fleet) {
    fleet->references++;
    return fleet;
}

void session_release(optfleet_t **fleet) {
    optfleet_t *released = *fleet;
    *fleet = NULL;
    if (released && --released->references == 0) {
        calls_release(&released->calls);
        journal_release(&released->journal);
        buffer_release(&released->batch.encoded);
        buffer_release(&released->frame);
        free(released->endpoint);
        free(released->report);
        free(released);
    }
}

status_t session_check(const optfleet_t *fleet, err_t *err) {
    if (fleet->pid != getpid()) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this fleet was opened before a fork(); in the child, connect to %s instead",
                       fleet->endpoint);
    }
    return fleet->link ? OPTFLEET_OK : err_set(err, OPTFLEET_BAD_ARGUMENT, "the fleet is closed");
}

status_t session_check_limit(uint64_t limit, err_t *err) {
    return limit >> 40 ? err_set(err, OPTFLEET_BAD_ARGUMENT, "a limit must be below 2^40")
                       : OPTFLEET_OK;
}

bool session_log_has_room(void *fleet) {
    return ((const optfleet_t *)fleet)->journal.bytes < JOURNAL_LIMIT_BYTES;
}

static void send_log(optfleet_t *fleet, int64_t now_ms, bool urgent) {
    if (journal_unsaved(&fleet->journal) == 0) {
        return;
    }
    message_t header = {.name = slice_of(fleet->name),
                        .fingerprint = slice_of(link_fingerprint(fleet->link))};
    while (link_is_joined(fleet->link) &&
           journal_take(&fleet->journal, header, now_ms, urgent, &fleet->frame)) {
        link_send_frame(fleet->link, buffer_slice(&fleet->frame));
    }
}

void session_send_log(optfleet_t *fleet) {
    int64_t now_ms = clock_now_ms();
    if (now_ms - fleet->journal.sent_ms >= JOURNAL_GATHER_MS &&
        session_check(fleet, NULL) == OPTFLEET_OK) {
        send_log(fleet, now_ms, false);
    }
}

static void send_calls(optfleet_t *fleet) {
    calls_t *calls = &fleet->calls;
    while (calls->cancelled.count > 0) {
        size_t count = calls->cancelled.count;
        count = count < WIRE_MAX_ITEMS ? count : WIRE_MAX_ITEMS;
        calls->cancelled.count -= count;
        link_send(fleet->link,
                  &(message_t){.type = MESSAGE_CANCEL,
                               .ids = {calls->cancelled.at + calls->cancelled.count, count}});
    }
    while (link_is_joined(fleet->link) && calls_take(calls, &fleet->batch)) {
        link_send_batch(fleet->link, MESSAGE_REQUEST, &fleet->batch);
    }
}

static void on_welcome(optfleet_t *fleet, const message_t *welcome) {
    fleet->welcomed = true;
    fleet->logging = welcome->logging;
    fleet->workers = welcome->workers;
    calls_restart(&fleet->calls, welcome);
    journal_rewind(&fleet->journal);
    if (fleet->wants_report) {
        link_send(fleet->link, &(message_t){.type = MESSAGE_STATUS});
    }
}

static void handle(optfleet_t *fleet, packet_t *packet, patience_t *patience, int64_t now_ms) {
    const message_t *message = &packet->message;
    fleet->packets++;
    patience->without_ms[MISSING_BROKER] = -QUIET_MS;
    switch (message->type) {
    case MESSAGE_WELCOME:
        on_welcome(fleet, message);
        break;
    case MESSAGE_PONG:
        fleet->workers = message->workers;
        break;
    case MESSAGE_REFUSED:
        err_format(&fleet->refusal, OPTFLEET_REFUSED, "the broker at %s refused: %.*s",
                   fleet->endpoint, SLICE_ARGS(message->message));
        break;
    case MESSAGE_REPLY:
        patience->without_ms[MISSING_WORKER] = 0;
        calls_answer(&fleet->calls, packet);
        break;
    case MESSAGE_LOGGED:
        text_print(fleet->log_complaint, sizeof fleet->log_complaint, "%.*s",
                   SLICE_ARGS(message->message));
        if (journal_acknowledge(&fleet->journal, message->next, now_ms)) {
            patience->without_ms[MISSING_LOGGER] = 0;
        }
        break;
    case MESSAGE_REPORT:
        if (fleet->wants_report && message->report) {
            fleet->wants_report = false;
            fleet->report = memory_check(cJSON_PrintUnformatted(message->report));
        }
        break;
    default:
        break;
    }
}

static status_t take_refusal(optfleet_t *fleet, err_t *err) {
    status_t status = fleet->refusal.status;
    fleet->refusal.status = OPTFLEET_OK;
    return status == OPTFLEET_OK ? status : err_set(err, status, "%s", fleet->refusal.message);
}

static status_t give_up(const optfleet_t *fleet, missing_t missing, int64_t limit_ms, err_t *err) {
    double seconds = (double)limit_ms / 1000;
    uint64_t rows = journal_unsaved(&fleet->journal);
    char unsaved[80] = "";
    if (rows > 0) {
        text_print(unsaved, sizeof unsaved, " (%" PRIu64 " unsaved rows are kept for a retry)",
                   rows);
    }
    if (missing == MISSING_BROKER) {
        return err_set(err, OPTFLEET_UNAVAILABLE,
                       "no broker has answered at %s for %g s%s; check the endpoint, or start one "
                       "with 'optfleet up'",
                       fleet->endpoint, seconds, unsaved);
    }
    if (missing == MISSING_WORKER) {
        return err_set(err, OPTFLEET_UNAVAILABLE,
                       "the fleet has had no worker for %g s; start one with 'optfleet worker "
                       "--connect %s'",
                       seconds, fleet->endpoint);
    }
    return err_set(
        err, OPTFLEET_UNAVAILABLE, "the log has made no progress for %g s%s: %s", seconds, unsaved,
        fleet->log_complaint[0] ? fleet->log_complaint : "check that 'optfleet logger' is running");
}

static status_t tick(optfleet_t *fleet, const wait_t *wait, patience_t *patience,
                     int64_t elapsed_ms, err_t *err) {
    uint64_t packets = fleet->packets;
    uint64_t saved = fleet->journal.base;
    if (interrupt_asked(fleet->interrupt)) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
    }
    // Signs of life that another thread took in meanwhile count for this wait too.
    if (fleet->packets != packets) {
        patience->without_ms[MISSING_BROKER] = -QUIET_MS;
    }
    if (fleet->private_fleet) {
        TRY(private_check(fleet->private_fleet, err));
    }
    if (fleet->workers > 0 || fleet->calls.sent.count == 0 || wait->for_log) {
        patience->without_ms[MISSING_WORKER] = 0;
    }
    if (!wait->for_log || fleet->journal.base != saved) {
        patience->without_ms[MISSING_LOGGER] = 0;
    }
    missing_t missing = patience_spend(patience, elapsed_ms);
    return missing == MISSING_NOTHING ? OPTFLEET_OK
                                      : give_up(fleet, missing, patience->limit_ms, err);
}

status_t session_wait(optfleet_t *fleet, wait_t wait, err_t *err) {
    TRY(session_check(fleet, err));
    patience_t patience = {.limit_ms = wait.limit_ms ? wait.limit_ms : fleet->patience_ms};
    patience.without_ms[MISSING_BROKER] = link_is_joined(fleet->link) ? -QUIET_MS : 0;
    int64_t now_ms = clock_now_ms();
    int64_t ticked_ms = now_ms;
    while (true) {
        send_calls(fleet);
        send_log(fleet, now_ms, wait.for_log);
        if (wait.is_over(wait.context)) {
            return OPTFLEET_OK;
        }
        packet_t *packet = link_receive(fleet->link, TICK_MS, fleet->wake_fd);
        now_ms = clock_now_ms();
        bool tick_due = !packet || now_ms - ticked_ms >= TICK_MS;
        if (packet) {
            handle(fleet, packet, &patience, now_ms);
            packet_release(&packet);
            TRY(take_refusal(fleet, err));
        }
        if (tick_due) {
            TRY(tick(fleet, &wait, &patience, now_ms - ticked_ms, err));
            ticked_ms = now_ms;
        }
    }
}

status_t session_poll(optfleet_t *fleet, err_t *err) {
    TRY(session_check(fleet, err));
    int64_t now_ms = clock_now_ms();
    for (packet_t *packet = NULL; (packet = link_receive(fleet->link, 0, -1));) {
        handle(fleet, packet, &(patience_t){0}, now_ms);
        packet_release(&packet);
    }
    send_calls(fleet);
    send_log(fleet, now_ms, false);
    return take_refusal(fleet, err);
}
