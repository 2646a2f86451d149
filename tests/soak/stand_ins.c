// Workers whose every action is a wait, each on a connection of its own, all in one thread.
// They gather results and answer fetches as real ones do, and share one store of states.
#include "common/base/list.h"
#include "common/base/table.h"
#include "common/os/clock.h"
#include "common/os/flags.h"
#include "common/os/signals.h"
#include "common/wire/encode.h"
#include "common/wire/packet.h"
#include "tests/soak/load.h"

#include <czmq.h>
#include <sys/epoll.h>
#include <sys/resource.h>

enum { GATHER_US = 8000, PING_US = PING_INTERVAL_MS * 1000, STORE_MB = 64, MOST_EVENTS = 256 };

typedef struct {
    node_t node;
    packet_t *packet;
    const item_t *item;
} queued_t;

typedef struct {
    void *socket;
    char name[48];
    bool joined;
    bool touched; // a send can swallow the edge that tells of a new message
    list_t queue;
    int64_t started_us; // the first item of the queue
    int64_t gathering_us;
    int64_t greet_us;
    batch_t results;
} stand_in_t;

typedef struct {
    stand_in_t *all;
    uint64_t count;
    uint64_t wait_us;
    int64_t now_us;
    table_t *store;
    buffer_t scratch;
} crowd_t;

static void transmit(crowd_t *crowd, stand_in_t *one, const message_t *message,
                     const batch_t *batch) {
    crowd->scratch.size = 0;
    encode_batched(&crowd->scratch, message, batch);
    zmq_send(one->socket, crowd->scratch.data, crowd->scratch.size, ZMQ_DONTWAIT);
    one->touched = true;
}

// The state whose "bitcode" is another state's id and an action.
static digest_t derive(crowd_t *crowd, const digest_t *state, slice_t action) {
    slice_t *content = memory_new(1, sizeof *content + sizeof *state + action.size);
    char *bytes = (char *)(content + 1);
    memcpy(bytes, state, sizeof *state);
    memcpy(bytes + sizeof *state, action.data, action.size);
    *content = (slice_t){bytes, sizeof *state + action.size};
    digest_t id = digest_of(*content);
    table_put(crowd->store, TABLE_KEY(id), content, sizeof *content + content->size);
    return id;
}

static void answer(crowd_t *crowd, stand_in_t *one, const item_t *item) {
    value_t values[WIRE_MAX_SPACES];
    step_t *steps = memory_new(item->actions.count, sizeof *steps);
    result_t result = {.id = item->id,
                       .steps = {steps, item->actions.count},
                       .values = {values, item->observe.count}};
    if (item->op == OP_LOAD) {
        result.state = derive(crowd, &item->sources.at[0].id, slice_of(""));
        result.instructions = 1;
    }
    for (size_t i = 0; i < item->actions.count; i++) {
        steps[i] =
            (step_t){derive(crowd, i ? &steps[i - 1].state : &item->state, item->actions.at[i]), 1};
    }
    for (size_t i = 0; i < item->observe.count; i++) {
        values[i] = (value_t){.kind = VALUE_INTEGER, .integer = 1};
    }
    one->gathering_us = one->results.count ? one->gathering_us : crowd->now_us;
    batch_add_result(&one->results, &result);
    free(steps);
}

static void drop(queued_t *queued) {
    list_remove(&queued->node);
    packet_release(&queued->packet);
    free(queued);
}

static void handle(crowd_t *crowd, stand_in_t *one, packet_t *packet) {
    const message_t *message = &packet->message;
    if (message->type == MESSAGE_WELCOME || message->type == MESSAGE_WHO) {
        one->joined = message->type == MESSAGE_WELCOME;
    } else if (message->type == MESSAGE_FETCH) {
        const slice_t *content = table_get(crowd->store, TABLE_KEY(message->blob.id));
        blob_t blob = {.id = message->blob.id, .data = content ? *content : (slice_t){0}};
        transmit(crowd, one, &(message_t){.type = MESSAGE_BLOB, .blob = blob}, NULL);
    }
    one->started_us = one->queue.count ? one->started_us : crowd->now_us;
    for (size_t i = 0; i < message->items.count; i++) {
        queued_t *queued = memory_new(1, sizeof *queued);
        *queued = (queued_t){.packet = packet_retain(packet), .item = &message->items.at[i]};
        list_append(&one->queue, &queued->node);
    }
    list_t unwanted = {0};
    for (size_t i = 0; i < message->ids.count; i++) {
        LIST_EACH (node, &one->queue) {
            if (LIST_OWNER(node, queued_t, node)->item->id == message->ids.at[i]) {
                list_append(&unwanted, node);
                break;
            }
        }
    }
    LIST_EACH (node, &unwanted) {
        drop(LIST_OWNER(node, queued_t, node));
    }
}

static void work(crowd_t *crowd, stand_in_t *one) {
    LIST_EACH (node, &one->queue) {
        queued_t *queued = LIST_OWNER(node, queued_t, node);
        int64_t end_us = one->started_us + (int64_t)(crowd->wait_us * queued->item->actions.count);
        if (end_us > crowd->now_us) {
            break;
        }
        one->started_us = end_us;
        answer(crowd, one, queued->item);
        drop(queued);
    }
    if (one->results.count > 0 &&
        (one->queue.count == 0 || crowd->now_us - one->gathering_us >= GATHER_US)) {
        transmit(crowd, one, &(message_t){.type = MESSAGE_REPLY}, &one->results);
        batch_clear(&one->results);
    }
}

static void serve(crowd_t *crowd, stand_in_t *one) {
    if (crowd->now_us >= one->greet_us) {
        one->greet_us = crowd->now_us + PING_US;
        message_t greeting = {.type = one->joined ? MESSAGE_PING : MESSAGE_HELLO,
                              .version = PROTOCOL_VERSION,
                              .role = ROLE_WORKER,
                              .name = slice_of(one->name),
                              .pid = (uint64_t)getpid(),
                              .fingerprint = slice_of("stand-in"),
                              .build = {{1}}};
        transmit(crowd, one, &greeting, NULL);
    }
    do {
        for (zframe_t *frame = NULL; one->touched && (frame = zframe_recv(one->socket));) {
            packet_t *packet = memory_check(packet_decode(&frame, NULL));
            handle(crowd, one, packet);
            packet_release(&packet);
        }
        one->touched = false;
        work(crowd, one);
    } while (one->touched);
}

static void connect_all(crowd_t *crowd, void *context, const char *endpoint, int events) {
    for (size_t i = 0; i < crowd->count; i++) {
        stand_in_t *one = &crowd->all[i];
        text_print(one->name, sizeof one->name, "stand-in %d/%zu", (int)getpid(), i);
        one->socket = memory_check(zmq_socket(context, ZMQ_DEALER));
        zmq_setsockopt(one->socket, ZMQ_RCVTIMEO, &(int){0}, sizeof(int));
        INVARIANT(zmq_connect(one->socket, endpoint) == 0);
        int fd = -1;
        zmq_getsockopt(one->socket, ZMQ_FD, &fd, &(size_t){sizeof fd});
        INVARIANT(epoll_ctl(events, EPOLL_CTL_ADD, fd,
                            &(struct epoll_event){EPOLLIN, {.ptr = one}}) == 0);
    }
}

static _Noreturn void run(crowd_t *crowd, const char *endpoint) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    void *context = zmq_ctx_new();
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, (int)crowd->count + 1);
    int events = epoll_create1(EPOLL_CLOEXEC);
    connect_all(crowd, context, endpoint, events);
    while (signals_stop_count() == 0) {
        struct epoll_event ready[MOST_EVENTS];
        for (int i = epoll_wait(events, ready, MOST_EVENTS, 1); i-- > 0;) {
            ((stand_in_t *)ready[i].data.ptr)->touched = true;
        }
        crowd->now_us = clock_read_ns(CLOCK_MONOTONIC) / 1000;
        for (size_t i = 0; i < crowd->count; i++) {
            serve(crowd, &crowd->all[i]);
        }
    }
    _exit(EXIT_SUCCESS);
}

int stand_ins_command(int argc, char **argv) {
    const char *endpoint = "tcp://127.0.0.1:7455";
    crowd_t crowd = {.count = 1, .wait_us = 5000};
    const flag_t flags[] = {
        {"connect", 0, FLAG_TEXT, &endpoint, "ENDPOINT", .help = "a broker without keys"},
        {"count", 0, FLAG_NUMBER, &crowd.count, "N", "workers", .least = 1, .most = 8000},
        {"wait-us", 0, FLAG_NUMBER, &crowd.wait_us, "N", "per action (default: 5000)",
         .most = 1000000},
        {0},
    };
    const usage_t usage = {
        .command = "fleet-load stand-ins", .about = "Serves until SIGTERM.", .groups = {flags}};
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        return exit_status;
    }
    signals_become_daemon(getppid());
    crowd.all = memory_new(crowd.count, sizeof *crowd.all);
    crowd.store = table_new(STORE_MB * MIB, free);
    run(&crowd, endpoint);
}
