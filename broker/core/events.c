#include "broker/core/events.h"

#include <inttypes.h>

static void announce(const broker_t *broker, const char *event, const char *text) {
    if (broker->options.announce) {
        broker->options.announce(event, text);
    }
}

void events_peer(const broker_t *broker, const peer_t *peer, const char *event) {
    static const char *const ROLES[] = {
        [ROLE_CLIENT] = "client", [ROLE_WORKER] = "worker", [ROLE_LOGGER] = "logger"};
    char name[32];
    char text[400];
    text_print(name, sizeof name, "%s_%s", ROLES[peer->role], event);
    text_print(text, sizeof text, "%s %" PRIu64 " on %.*s: %s", ROLES[peer->role], peer->pid,
               SLICE_ARGS(peer->host), event);
    announce(broker, name, text);
}

void events_refusal(const broker_t *broker, const err_t *err) {
    announce(broker, "refusal", err->message);
}

void events_failure(broker_t *broker, const peer_t *worker, slice_t action, slice_t why) {
    failure_t *failure = &broker->failures[broker->counters.failures++ % RECENT_FAILURES];
    *failure = (failure_t){.at_ms = broker->now_ms, .pid = worker->pid};
    text_print(failure->host, sizeof failure->host, "%.*s", SLICE_ARGS(worker->host));
    text_print(failure->action, sizeof failure->action, "%.*s", SLICE_ARGS(action));
    text_print(failure->message, sizeof failure->message, "%.*s", SLICE_ARGS(why));
    char text[sizeof *failure + 64];
    text_print(text, sizeof text, "worker %" PRIu64 " on %s: %s%s%s", failure->pid, failure->host,
               failure->action, action.size ? ": " : "", failure->message);
    announce(broker, "failure", text);
}
