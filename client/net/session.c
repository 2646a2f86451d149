#include "client/net/session.h"

#include "common/os/clock.h"

#include <unistd.h>

enum { TICK_MS = 50 };

optfleet_t *session_retain(optfleet_t *fleet) {
    fleet->references++;
    return fleet;
}

void session_release(optfleet_t **fleet) {
    optfleet_t *released = *fleet;
    *fleet = NULL;
    if (released && --released->references == 0) {
        for (size_t i = 0; i < released->shard_count; i++) {
            shard_release(&released->shards[i]);
        }
        free(released->shards);
        free(released->endpoint);
        free(released);
    }
}

status_t session_check(const optfleet_t *fleet, err_t *err) {
    if (fleet->pid != getpid()) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this fleet was opened before a fork(); in the child, connect to %s instead",
                       fleet->endpoint);
    }
    return fleet->open ? OPTFLEET_OK : err_set(err, OPTFLEET_BAD_ARGUMENT, "the fleet is closed");
}

status_t session_check_limit(uint64_t limit, err_t *err) {
    return limit >> 40 ? err_set(err, OPTFLEET_BAD_ARGUMENT, "a limit must be below 2^40")
                       : OPTFLEET_OK;
}

shard_t *session_shard(const optfleet_t *fleet, const digest_t *source) {
    size_t number = 0;
    for (size_t i = 0; i < sizeof(uint32_t); i++) {
        number = number << 8 | source->bytes[i];
    }
    return &fleet->shards[number % fleet->shard_count];
}

log_mark_t session_mark_log(const optfleet_t *fleet) {
    log_mark_t mark = {fleet};
    for (size_t i = 0; i < fleet->shard_count; i++) {
        mark.rows[i] = fleet->shards[i].journal.next;
    }
    return mark;
}

bool session_has_saved(void *mark) {
    const log_mark_t *goal = mark;
    for (size_t i = 0; i < goal->fleet->shard_count; i++) {
        if (goal->fleet->shards[i].journal.complete < goal->rows[i]) {
            return false;
        }
    }
    return true;
}

bool session_is_flushed(void *fleet) {
    log_mark_t mark = session_mark_log(fleet);
    return session_has_saved(&mark);
}

bool session_has_report(void *fleet) {
    const optfleet_t *own = fleet;
    for (size_t i = 0; i < own->shard_count; i++) {
        if (own->shards[i].wants_report) {
            return false;
        }
    }
    return true;
}

bool session_log_has_room(void *fleet) {
    const optfleet_t *own = fleet;
    for (size_t i = 0; i < own->shard_count; i++) {
        if (own->shards[i].journal.bytes >= JOURNAL_LIMIT_BYTES) {
            return false;
        }
    }
    return true;
}

void session_send_log(optfleet_t *fleet) {
    int64_t now_ms = clock_now_ms();
    for (size_t i = 0; i < fleet->shard_count; i++) {
        shard_t *shard = &fleet->shards[i];
        if (shard->journal.unsent.count > 0 &&
            now_ms - shard->journal.sent_ms >= JOURNAL_GATHER_MS &&
            session_check(fleet, NULL) == OPTFLEET_OK) {
            shard_send_log(shard, now_ms, false);
        }
    }
}

static void send_all(optfleet_t *fleet, int64_t now_ms, bool urgent) {
    for (size_t i = 0; i < fleet->shard_count; i++) {
        shard_send_calls(&fleet->shards[i]);
        shard_send_log(&fleet->shards[i], now_ms, urgent);
    }
}

// A result must not depend on the shard that a program falls to.
static status_t check_agreement(const optfleet_t *fleet, const shard_t *shard, err_t *err) {
    const char *own = link_fingerprint(shard->link);
    for (size_t i = 0; *own && i < fleet->shard_count; i++) {
        const char *other = link_fingerprint(fleet->shards[i].link);
        if (*other && strcmp(own, other) != 0) {
            return err_set(err, OPTFLEET_REFUSED,
                           "%s runs '%s' and %s '%s'; give all workers the same LLVM and --cpu",
                           shard->endpoint, own, fleet->shards[i].endpoint, other);
        }
    }
    return OPTFLEET_OK;
}

// Handles at most one message, and sets `*came` if there was one.
static status_t receive(optfleet_t *fleet, int64_t timeout_ms, bool *came, err_t *err) {
    link_t *links[MOST_SHARDS];
    for (size_t i = 0; i < fleet->shard_count; i++) {
        links[i] = fleet->shards[i].link;
    }
    packet_t *packet =
        link_receive_any(links, fleet->shard_count, timeout_ms, fleet->wake_fd, &fleet->last_heard);
    *came = packet != NULL;
    if (!packet) {
        return OPTFLEET_OK;
    }
    shard_t *shard = &fleet->shards[fleet->last_heard];
    message_type_t type = packet->message.type;
    status_t status = shard_handle(shard, packet, clock_now_ms(), err);
    packet_release(&packet);
    TRY(status);
    return type == MESSAGE_WELCOME || type == MESSAGE_PONG ? check_agreement(fleet, shard, err)
                                                           : OPTFLEET_OK;
}

static status_t tick(optfleet_t *fleet, const wait_t *wait, shard_wait_t *shard_waits,
                     int64_t elapsed_ms, err_t *err) {
    if (interrupt_asked(fleet->interrupt)) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
    }
    if (fleet->private_fleet) {
        TRY(private_check(fleet->private_fleet, err));
    }
    for (size_t i = 0; i < fleet->shard_count; i++) {
        TRY(shard_wait_check(&fleet->shards[i], &shard_waits[i], elapsed_ms, wait->for_log, err));
    }
    return OPTFLEET_OK;
}

status_t session_wait(optfleet_t *fleet, wait_t wait, err_t *err) {
    TRY(session_check(fleet, err));
    shard_wait_t shard_waits[MOST_SHARDS];
    for (size_t i = 0; i < fleet->shard_count; i++) {
        shard_waits[i] =
            shard_wait_begin(&fleet->shards[i], wait.limit_ms ? wait.limit_ms : fleet->patience_ms);
    }
    int64_t now_ms = clock_now_ms();
    int64_t ticked_ms = now_ms;
    while (true) {
        send_all(fleet, now_ms, wait.for_log);
        if (wait.is_over(wait.context)) {
            return OPTFLEET_OK;
        }
        bool came = false;
        TRY(receive(fleet, TICK_MS, &came, err));
        now_ms = clock_now_ms();
        if (!came || now_ms - ticked_ms >= TICK_MS) {
            TRY(tick(fleet, &wait, shard_waits, now_ms - ticked_ms, err));
            ticked_ms = now_ms;
        }
    }
}

status_t session_poll(optfleet_t *fleet, err_t *err) {
    TRY(session_check(fleet, err));
    for (bool came = true; came;) {
        TRY(receive(fleet, 0, &came, err));
    }
    send_all(fleet, clock_now_ms(), false);
    return OPTFLEET_OK;
}
