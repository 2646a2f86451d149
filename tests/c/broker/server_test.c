// The real command, in a child process, over real sockets.
#include "broker/command.h"
#include "broker/endpoint.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/wire/decode.h"
#include "common/wire/link.h"
#include "tests/c/check.h"

#include <cjson/cJSON.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

enum { PATIENCE_MS = 30000 };

typedef struct {
    pid_t pid;
    int output; // stdout and stderr
    char line[1024];
} child_t;

// Returns once the child has printed a line. No link may be open, since this forks.
static child_t start(const char *endpoint) {
    int ends[2];
    char parent[16];
    text_print(parent, sizeof parent, "%d", (int)getpid());
    CHECK(pipe(ends) == 0);
    child_t child = {.pid = fork()};
    if (child.pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        char *argv[] = {"broker", "--bind", (char *)endpoint, "--parent", parent, NULL};
        _exit(broker_command(COUNT_OF(argv) - 1, argv));
    }
    close(ends[1]);
    child.output = ends[0];
    for (size_t size = 0; size == 0 || child.line[size - 1] != '\n'; size++) {
        CHECK(size < sizeof child.line - 1 && read(child.output, &child.line[size], 1) == 1);
    }
    text_make_line(child.line);
    return child;
}

// Also checks that it printed no second line.
static void check_exit(child_t *child, int status) {
    int wait_status = 0;
    CHECK_EQUAL(read(child->output, &(char){0}, 1), 0);
    CHECK_EQUAL(waitpid(child->pid, &wait_status, 0), child->pid);
    CHECK(WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == status);
    close(child->output);
}

static void stop(child_t *child) {
    kill(child->pid, SIGTERM);
    check_exit(child, EXIT_SUCCESS);
}

static void check_cannot_start(const char *endpoint, const char *part) {
    child_t child = start(endpoint);
    CHECK_CONTAINS(child.line, part);
    check_exit(&child, EXIT_FAILURE);
}

static packet_t *await(link_t *link, message_type_t type) {
    for (int64_t until_ms = clock_now_ms() + PATIENCE_MS;; CHECK(clock_now_ms() < until_ms)) {
        packet_t *packet = link_receive(link, 100, -1);
        if (packet && packet->message.type == type) {
            return packet;
        }
        packet_release(&packet);
    }
}

static link_t *join(const char *endpoint) {
    link_t *link = NULL;
    err_t err;
    CHECK_OK(link_open(&(link_options_t){endpoint, ROLE_CLIENT, "client"}, &link, &err), err);
    packet_t *welcome = await(link, MESSAGE_WELCOME);
    packet_release(&welcome);
    return link;
}

static int count_clients(link_t *link) {
    link_send(link, &(message_t){.type = MESSAGE_STATUS});
    packet_t *packet = await(link, MESSAGE_REPORT);
    int count = cJSON_GetArraySize(cJSON_GetObjectItem(packet->message.report, "clients"));
    packet_release(&packet);
    return count;
}

static void check_receives(void *socket, message_type_t type) {
    char frame[1024];
    arena_t arena = {0};
    message_t message;
    err_t err;
    int size = zmq_recv(socket, frame, sizeof frame, 0);
    CHECK(size > 0 && (size_t)size < sizeof frame);
    CHECK_OK(decode_message((slice_t){frame, (size_t)size}, &arena, &message, &err), err);
    CHECK_EQUAL(message.type, type);
    arena_release(&arena);
}

static void port_zero_picks_a_port_that_is_then_in_use(void) {
    child_t child = start("tcp://localhost:0");
    CHECK_CONTAINS(child.line, "tcp://127.0.0.1:");
    check_cannot_start(child.line, "in use");
    link_t *link = join(child.line);
    CHECK_EQUAL(count_clients(link), 1);
    link_close(&link);
    stop(&child);
}

static void an_ipc_path_is_taken_only_from_a_dead_owner(void) {
    char folder[] = "/tmp/optfleet-test-XXXXXX";
    char endpoint[64];
    err_t err;
    CHECK(mkdtemp(folder));
    text_print(endpoint, sizeof endpoint, "ipc://%s/socket", folder);
    const char *path = endpoint_file(endpoint);
    CHECK_OK(file_write(path, slice_of("precious"), &err), err);
    check_cannot_start(endpoint, "not a socket");
    CHECK(unlink(path) == 0);

    child_t first = start(endpoint);
    check_cannot_start(endpoint, "in use");
    kill(first.pid, SIGKILL);
    waitpid(first.pid, NULL, 0);
    close(first.output);
    CHECK(access(path, F_OK) == 0);
    child_t second = start(endpoint);
    CHECK(strcmp(second.line, endpoint) == 0);
    stop(&second);
    CHECK(rmdir(folder) == 0);
}

static void a_rude_peer_is_refused_and_its_end_noticed(void) {
    child_t child = start("tcp://127.0.0.1:*");
    link_t *link = join(child.line);
    void *context = zmq_ctx_new();
    void *rude = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(rude, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int));
    CHECK(zmq_connect(rude, child.line) == 0);
    buffer_t hello = {0};
    encode_message(&hello, &(message_t){.type = MESSAGE_HELLO,
                                        .version = PROTOCOL_VERSION,
                                        .role = ROLE_CLIENT,
                                        .name = slice_of("rude")});
    zmq_send(rude, hello.data, hello.size, ZMQ_SNDMORE);
    zmq_send(rude, hello.data, hello.size, 0);
    check_receives(rude, MESSAGE_REFUSED);
    zmq_send(rude, "", 0, 0);
    check_receives(rude, MESSAGE_REFUSED);
    zmq_send(rude, hello.data, hello.size, 0);
    check_receives(rude, MESSAGE_WELCOME);
    CHECK_EQUAL(count_clients(link), 2);

    zmq_close(rude);
    zmq_ctx_term(context);
    for (int64_t until_ms = clock_now_ms() + PATIENCE_MS; count_clients(link) == 2;
         clock_sleep_ms(10)) {
        CHECK(clock_now_ms() < until_ms);
    }
    buffer_release(&hello);
    link_close(&link);
    stop(&child);
}

// This only reads the text: nothing is bound.
static void only_loopback_is_allowed_without_insecure(void) {
    const char *near[] = {"tcp://127.0.0.1:1", "tcp://127.9.9.9:*", "tcp://[::1]:1", "tcp://lo:1"};
    const char *far[] = {"tcp://*:1", "tcp://0.0.0.0:1", "tcp://[::]:1", "tcp://eth0:1",
                         "tcp://127.0.0.1.example:1"};
    char prepared[ENDPOINT_SIZE];
    err_t err;
    for (size_t i = 0; i < COUNT_OF(near); i++) {
        CHECK_OK(endpoint_prepare(near[i], false, prepared, &err), err);
    }
    for (size_t i = 0; i < COUNT_OF(far); i++) {
        CHECK_EQUAL(endpoint_prepare(far[i], false, prepared, &err), OPTFLEET_REFUSED);
        CHECK_CONTAINS(err.message, "--insecure");
        CHECK_OK(endpoint_prepare(far[i], true, prepared, &err), err);
    }
}

static void a_malformed_endpoint_is_named(void) {
    const char *bad[] = {"",
                         "7455",
                         "udp://127.0.0.1:1",
                         "tcp://127.0.0.1",
                         "tcp://:1",
                         "tcp://127.0.0.1:",
                         "tcp://127.0.0.1:65536",
                         "tcp://127.0.0.1:80x",
                         "ipc://"};
    char prepared[ENDPOINT_SIZE];
    err_t err;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK_EQUAL(endpoint_prepare(bad[i], false, prepared, &err), OPTFLEET_BAD_ARGUMENT);
        CHECK_CONTAINS(err.message, "tcp://HOST:PORT");
    }
    char long_path[200];
    text_print(long_path, sizeof long_path, "ipc://%0108d", 0);
    CHECK_EQUAL(endpoint_prepare(long_path, false, prepared, &err), OPTFLEET_BAD_ARGUMENT);
    CHECK_CONTAINS(err.message, "107 bytes");
}

TEST_MAIN(TEST(port_zero_picks_a_port_that_is_then_in_use),
          TEST(an_ipc_path_is_taken_only_from_a_dead_owner),
          TEST(a_rude_peer_is_refused_and_its_end_noticed),
          TEST(only_loopback_is_allowed_without_insecure), TEST(a_malformed_endpoint_is_named))
