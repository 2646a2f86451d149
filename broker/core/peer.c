#include "broker/core/peer.h"

#include "broker/core/assignment.h"
#include "broker/core/dispatch.h"
#include "broker/core/events.h"
#include "broker/core/job.h"
#include "broker/core/outbox.h"
#include "broker/core/persist.h"
#include "broker/core/scheduler.h"
#include "broker/core/worker_results.h"

#include <inttypes.h>

enum {
    // A ROUTER socket tells of a closed connection only when something is sent to it.
    BUSY_PROBE_MS = 100,
    IDLE_PROBE_MS = PING_INTERVAL_MS + 100,
    MOST_PROBES = 1000,
    // A supervisor replaces a dead job well within this, and the successor names the cause.
    SUCCESSOR_WAIT_MS = 300,
    OVERDUE_MS = 5000,
};

static table_t *names_of(const broker_t *broker, role_t role) {
    return role == ROLE_WORKER ? broker->worker_names : broker->client_names;
}

// Leaves a worker with only the jobs that were sent to it.
static void retire(broker_t *broker, peer_t *worker, condition_t condition) {
    assignment_set_condition(broker, worker, condition);
    scheduler_release_unsent(broker, worker);
    dispatch_abandon_fetches(broker, worker);
}

static void drop_route(broker_t *broker, peer_t *peer) {
    if (peer->route.data) {
        table_remove(broker->routes, peer->route);
        peer->route = (slice_t){0};
    }
}

void peer_forget(broker_t *broker, peer_t *peer) {
    events_peer(broker, peer, "left");
    drop_route(broker, peer);
    if (peer->role == ROLE_WORKER) {
        retire(broker, peer, WORKER_GONE);
        scheduler_release_sent(broker, peer, 0);
    } else if (peer->role == ROLE_CLIENT) {
        job_cancel_all(broker, peer);
    }
    if (peer->role == ROLE_LOGGER) {
        broker->logger = NULL;
    } else {
        table_remove(names_of(broker, peer->role), peer->name);
    }
    outbox_discard(peer);
    unread_counter_release(&peer->unread);
    list_remove(&peer->node);
    table_destroy(&peer->client.by_id);
    free(peer->worker.cancels.at);
    buffer_release(&peer->batch.encoded);
    arena_release(&peer->arena);
    free(peer);
}

static void lose(broker_t *broker, peer_t *peer, const char *why) {
    if (peer->role == ROLE_WORKER) {
        worker_results_on_death(broker, peer, &(death_t){.message = slice_of(why)});
    }
    peer_forget(broker, peer);
}

void peer_disconnect(broker_t *broker, peer_t *peer) {
    if (peer->worker.sent.count == 0) {
        lose(broker, peer, "the connection closed");
        return;
    }
    drop_route(broker, peer);
    retire(broker, peer, WORKER_GONE);
    peer->worker.gone_ms = broker->now_ms;
}

static status_t check_logger(const broker_t *broker, slice_t route, const message_t *hello,
                             err_t *err) {
    if (!broker->options.logging) {
        return err_set(err, OPTFLEET_REFUSED,
                       "this broker does not log; start it with --logging to use a logger");
    }
    const peer_t *present = broker->logger;
    if (present && !slice_equal(present->name, hello->name) &&
        !slice_equal(present->route, route)) {
        return err_set(err, OPTFLEET_OVERLOADED,
                       "this broker has a logger, process %" PRIu64 " on %.*s; stop that one first",
                       present->pid, SLICE_ARGS(present->host));
    }
    return OPTFLEET_OK;
}

static status_t check_fingerprint(const broker_t *broker, slice_t fingerprint, err_t *err) {
    if (fingerprint.size > 0 && broker->fingerprint[0] &&
        !slice_is(fingerprint, broker->fingerprint)) {
        return err_set(err, OPTFLEET_REFUSED,
                       "the fleet runs '%s' and this peer '%.*s'; use the same LLVM and --cpu, or "
                       "another broker",
                       broker->fingerprint, SLICE_ARGS(fingerprint));
    }
    return OPTFLEET_OK;
}

// Only a worker has a say. A peer from before a restart may be here first, with an older one.
static void adopt_fingerprint(broker_t *broker, slice_t fingerprint) {
    text_print(broker->fingerprint, sizeof broker->fingerprint, "%.*s", SLICE_ARGS(fingerprint));
    LIST_EACH (node, &broker->peers) {
        peer_t *peer = LIST_OWNER(node, peer_t, node);
        err_t err;
        if (check_fingerprint(broker, peer->fingerprint, &err) != OPTFLEET_OK) {
            outbox_refuse(broker, peer->route, &err);
            peer_forget(broker, peer);
        }
    }
}

static status_t check_hello(const broker_t *broker, slice_t route, const message_t *hello,
                            err_t *err) {
    if (hello->version != PROTOCOL_VERSION) {
        return err_set(err, OPTFLEET_REFUSED,
                       "the broker speaks protocol %d and this peer %" PRIu64
                       "; run the same release of optfleet on both",
                       PROTOCOL_VERSION, hello->version);
    }
    if (hello->role == ROLE_NONE || hello->role == ROLE_UNKNOWN || hello->name.size == 0) {
        return err_set(err, OPTFLEET_BAD_MESSAGE,
                       "a hello needs a 'name', and the 'role' client, worker or logger");
    }
    slice_t fingerprint = hello->fingerprint;
    if (hello->role == ROLE_WORKER && fingerprint.size == 0) {
        return err_set(err, OPTFLEET_BAD_MESSAGE, "a worker's hello needs a 'fingerprint'");
    }
    TRY(check_fingerprint(broker, fingerprint, err));
    return hello->role == ROLE_LOGGER ? check_logger(broker, route, hello, err) : OPTFLEET_OK;
}

// Ends the session that had this name. Returns its serial if the hello is from the same process,
// which still holds its states, and else 0.
static uint64_t end_namesake(broker_t *broker, const message_t *hello) {
    peer_t *old = hello->role == ROLE_LOGGER
                      ? broker->logger
                      : table_get(names_of(broker, hello->role), hello->name);
    if (!old) {
        return 0;
    }
    bool same_process = old->pid == hello->pid && slice_equal(old->host, hello->host);
    uint64_t serial = same_process ? old->serial : 0;
    if (old->role == ROLE_WORKER && !same_process) {
        death_t death = hello->death;
        death.message = death.message.data ? death.message : slice_of("the process was replaced");
        worker_results_on_death(broker, old, &death);
    }
    peer_forget(broker, old);
    return serial;
}

static void add_peer(broker_t *broker, slice_t route, const message_t *hello, uint64_t serial) {
    peer_t *peer = memory_new(1, sizeof *peer);
    peer->role = hello->role;
    peer->serial = serial ? serial : ++broker->last_serial;
    peer->route = arena_copy(&peer->arena, route);
    peer->name = arena_copy(&peer->arena, hello->name);
    peer->host = arena_copy(&peer->arena, hello->host);
    peer->fingerprint = arena_copy(&peer->arena, hello->fingerprint);
    peer->pid = hello->pid;
    peer->supervisor_pid = hello->supervisor_pid;
    peer->worker.timing_only = hello->timing_only;
    peer->heard_ms = broker->now_ms;
    peer->unread = unread_counter_new();
    events_peer(broker, peer, "joined");
    list_append(&broker->peers, &peer->node);
    table_put(broker->routes, route, peer, 0);
    if (peer->role == ROLE_LOGGER) {
        broker->logger = peer;
        broker->logger_backlog_bytes = 0;
        return;
    }
    table_put(names_of(broker, peer->role), peer->name, peer, 0);
    if (peer->role == ROLE_WORKER) {
        assignment_set_condition(broker, peer, WORKER_READY);
    } else {
        peer->client.by_id = table_new(TABLE_UNLIMITED, NULL);
    }
}

// The fields that a welcome and a pong share.
static message_t describe_fleet(const broker_t *broker, message_type_t type) {
    return (message_t){
        .type = type,
        .fingerprint = slice_of(broker->fingerprint[0] ? broker->fingerprint : NULL),
        .workers = table_count(broker->workers) - broker->timer_count,
    };
}

void peer_greet(broker_t *broker, slice_t route, const message_t *hello) {
    err_t err;
    status_t status = check_hello(broker, route, hello, &err);
    uint64_t serial = status == OPTFLEET_OK ? end_namesake(broker, hello) : 0;
    peer_t *other = table_get(broker->routes, route);
    if (other) {
        peer_forget(broker, other);
    }
    if (status != OPTFLEET_OK) {
        outbox_refuse(broker, route, &err);
        return;
    }
    if (!broker->fingerprint[0] && hello->role == ROLE_WORKER) {
        adopt_fingerprint(broker, hello->fingerprint);
    }
    persist_greet(broker, hello);
    add_peer(broker, route, hello, serial);
    message_t welcome = describe_fleet(broker, MESSAGE_WELCOME);
    welcome.version = PROTOCOL_VERSION;
    welcome.logging = broker->options.logging;
    welcome.reuse = broker->options.cache_bytes > 0;
    welcome.credit_items = WIRE_MAX_ITEMS;
    welcome.credit_bytes = WIRE_CREDIT_BYTES;
    outbox_send(broker, route, &welcome);
}

static void note_stage(broker_t *broker, peer_t *peer, const message_t *ping) {
    worker_t *worker = &peer->worker;
    bool moved_on = ping->stage != worker->stage;
    bool idle = ping->limit_ms == 0 && worker->sent.count == 0;
    if (moved_on) {
        worker->stage = ping->stage;
        worker->stage_ms = broker->now_ms;
    }
    worker->limit_ms = ping->limit_ms;
    worker->maybe_in_cancelled = worker->maybe_in_cancelled && !idle;
    if ((worker->condition == WORKER_STALLED && idle) ||
        (worker->condition == WORKER_EXPELLED && moved_on)) {
        assignment_set_condition(broker, peer, WORKER_READY);
    }
}

// It has sent its results first, so the head of its queue is the item that it is running.
static void drain(broker_t *broker, peer_t *peer) {
    peer->worker.draining = true;
    events_peer(broker, peer, "draining");
    assignment_set_condition(broker, peer, peer->worker.condition);
    scheduler_release_unsent(broker, peer);
    scheduler_release_sent(broker, peer, 1);
}

void peer_ping(broker_t *broker, peer_t *peer, const message_t *ping) {
    peer->resident_bytes = ping->resident_bytes;
    if (peer->role == ROLE_WORKER) {
        note_stage(broker, peer, ping);
        if (ping->draining && !peer->worker.draining) {
            drain(broker, peer);
        }
    }
    message_t pong = describe_fleet(broker, MESSAGE_PONG);
    outbox_send(broker, peer->route, &pong);
}

static int64_t later(int64_t a_ms, int64_t b_ms) {
    return a_ms > b_ms ? a_ms : b_ms;
}

static void probe(broker_t *broker, peer_t *peer) {
    int64_t interval_ms =
        peer->worker.sent.count + peer->worker.fetches.count > 0 ? BUSY_PROBE_MS : IDLE_PROBE_MS;
    if (peer->probes < MOST_PROBES &&
        broker->now_ms - later(peer->heard_ms, peer->probed_ms) >= interval_ms) {
        peer->probed_ms = broker->now_ms;
        peer->probes++;
        outbox_send(broker, peer->route, &(message_t){.type = MESSAGE_PING});
    }
}

// Its supervisor should have ended it by now.
static bool is_overdue(const broker_t *broker, const worker_t *worker) {
    int64_t still_ms = broker->now_ms - later(worker->stage_ms, worker->progress_ms);
    return worker->sent.count > 0 && still_ms > (int64_t)worker->limit_ms + OVERDUE_MS;
}

// A worker that hangs in a stage would rejoin at once if it were forgotten, and take more work.
// One that says it is idle has lost its items, and a new welcome is what it needs.
static void expel(broker_t *broker, peer_t *peer) {
    const char *why = "the process made no progress";
    if (peer->worker.limit_ms == 0) {
        lose(broker, peer, why);
        return;
    }
    retire(broker, peer, WORKER_EXPELLED);
    worker_results_on_death(broker, peer, &(death_t){.message = slice_of(why)});
}

void peer_watch(broker_t *broker, peer_t *peer) {
    if (!peer->route.data) {
        if (broker->now_ms - peer->worker.gone_ms >= SUCCESSOR_WAIT_MS) {
            lose(broker, peer, "the connection closed");
        }
    } else if (peer->role != ROLE_CLIENT && broker->now_ms - peer->heard_ms >= SILENCE_LIMIT_MS) {
        lose(broker, peer, "the process fell silent");
    } else if (peer->probes == MOST_PROBES && peer->client.jobs.count == 0) {
        peer_forget(broker, peer); // a paused client loses nothing by it, and says hello again
    } else if (peer->client.ignored && !outbox_is_backed_up(peer)) {
        outbox_send(broker, peer->route, &(message_t){.type = MESSAGE_WHO});
        peer_forget(broker, peer);
    } else if (is_overdue(broker, &peer->worker)) {
        expel(broker, peer);
    } else {
        probe(broker, peer);
        scheduler_watch(broker, peer);
        job_resume(broker, peer);
    }
}
