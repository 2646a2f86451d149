#include "tests/c/logger/stand.h"

#include "common/os/process.h"
#include "common/wire/encode.h"
#include "logger/command.h"
#include "tests/c/check.h"

#include <czmq.h>

enum { PATIENCE_MS = 60000 };

static _Noreturn void be_logger(pid_t parent, const char *endpoint, const char *db,
                                const char *flag) {
    argv_t argv = {0};
    argv_add(&argv, "logger");
    argv_add(&argv, "--connect=%s", endpoint);
    argv_add(&argv, "--db=%s", db);
    argv_add(&argv, "--parent=%d", (int)parent);
    if (flag) {
        argv_add(&argv, "%s", flag);
    }
    int exit_status = logger_command((int)argv.count, argv.words);
    argv_release(&argv);
    exit(exit_status); // not _exit(): the leak check runs in the logger too
}

void stand_start(stand_t *stand, const char *folder, const char *db, const char *flag) {
    char endpoint[256];
    text_print(endpoint, sizeof endpoint, "ipc://%s/.socket", folder);
    int errors[2];
    pid_t parent = getpid();
    CHECK(pipe(errors) == 0 && fflush(stdout) == 0);
    *stand = (stand_t){.pid = fork(), .errors_fd = errors[0]};
    CHECK(stand->pid >= 0);
    if (stand->pid == 0) {
        dup2(errors[1], STDERR_FILENO);
        be_logger(parent, endpoint, db, flag);
    }
    close(errors[1]);
    stand->context = zmq_ctx_new();
    stand->socket = zmq_socket(stand->context, ZMQ_ROUTER);
    zmq_setsockopt(stand->socket, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int));
    zmq_setsockopt(stand->socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(stand->socket, ZMQ_SNDHWM, &(int){0}, sizeof(int));
    CHECK(zmq_bind(stand->socket, endpoint) == 0);
}

void stand_send(stand_t *stand, const message_t *message) {
    stand->frame.size = 0;
    encode_message(&stand->frame, message);
    CHECK(zmq_send(stand->socket, stand->route, stand->route_size, ZMQ_SNDMORE) >= 0);
    CHECK(zmq_send(stand->socket, stand->frame.data, stand->frame.size, 0) >= 0);
}

packet_t *stand_expect(stand_t *stand, message_type_t type) {
    // Pings come twice a second, so they alone would keep a test that has failed waiting for ever.
    for (int skipped = 0; skipped < PATIENCE_MS / PING_INTERVAL_MS; skipped++) {
        int size = zmq_recv(stand->socket, stand->route, sizeof stand->route, 0);
        CHECK(size > 0);
        stand->route_size = (size_t)size;
        zframe_t *frame = zframe_recv(stand->socket);
        packet_t *packet = packet_decode(&frame, NULL);
        CHECK(packet);
        if (packet->message.type == type) {
            return packet;
        }
        packet_release(&packet);
    }
    check_fail(__FILE__, __LINE__, "no message of type %d came", (int)type);
}

void stand_welcome(stand_t *stand) {
    packet_t *hello = stand_expect(stand, MESSAGE_HELLO);
    CHECK(hello->message.role == ROLE_LOGGER);
    packet_release(&hello);
    stand_send(stand, &(message_t){.type = MESSAGE_WELCOME, .logging = true});
}

uint64_t stand_expect_next(stand_t *stand) {
    packet_t *logged = stand_expect(stand, MESSAGE_LOGGED);
    uint64_t next = logged->message.next;
    CHECK_EQUAL(logged->message.message.size, 0);
    packet_release(&logged);
    return next;
}

int stand_finish(stand_t *stand, int signal_number) {
    int wait_status = 0;
    CHECK(kill(stand->pid, signal_number) == 0);
    CHECK(process_wait(stand->pid, PATIENCE_MS, &wait_status));
    CHECK(read(stand->errors_fd, stand->errors, sizeof stand->errors - 1) >= 0);
    close(stand->errors_fd);
    zmq_close(stand->socket);
    zmq_ctx_term(stand->context);
    buffer_release(&stand->frame);
    return wait_status;
}
