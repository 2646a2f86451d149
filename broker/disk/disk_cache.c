#include "broker/disk/disk_cache.h"

#include "broker/core/persist.h"
#include "broker/disk/cache_files.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/process.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 60000, CLOSE_LIMIT_MS = 5000 };

struct disk_cache {
    const char *folder;
    uint64_t limit_mb;
    broker_t *broker;
    pid_t pid;    // 0 once it is reaped
    int socket;   // -1 once it has ended
    bool crashed; // so its successor discards the files
    int64_t started_ms;
    int64_t pause_ms; // from one start to the next
    buffer_t input;
    buffer_t output;
    size_t sent; // of the output
};

static status_t start_process(disk_cache_t *disk, err_t *err) {
    disk->started_ms = clock_now_ms();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot start the cache on disk: %s", strerror(errno));
    }
    argv_t argv = {0};
    char *folder = process_own_folder();
    argv_add(&argv, "%s/optfleet", folder);
    free(folder);
    argv_add(&argv, "broker");
    argv_add(&argv, "--cache-process");
    argv_add(&argv, "--cache-dir=%s", disk->folder);
    argv_add(&argv, "--cache-dir-mb=%" PRIu64, disk->limit_mb);
    if (disk->crashed) {
        argv_add(&argv, "--cache-discard");
    }
    status_t status = process_spawn(&argv, (int[]){ends[1], -1, STDERR_FILENO}, &disk->pid, err);
    argv_release(&argv);
    close(ends[1]);
    if (status == OPTFLEET_OK) {
        disk->socket = ends[0];
    } else {
        close(ends[0]);
        disk->pid = 0;
    }
    return status;
}

status_t disk_cache_open(const char *folder, uint64_t limit_mb, broker_t *broker,
                         disk_cache_t **disk, err_t *err) {
    TRY(cache_files_prepare(folder, err));
    *disk = memory_new(1, sizeof **disk);
    **disk = (disk_cache_t){folder, limit_mb, broker, .socket = -1};
    return start_process(*disk, err);
}

// The pause doubles while the process keeps ending.
static void restart_process(disk_cache_t *disk) {
    int wait_status = 0;
    if (disk->pid && process_wait(disk->pid, 0, &wait_status)) {
        int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
        disk->crashed =
            number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGFPE;
        disk->pid = 0;
    }
    int64_t since_ms = clock_now_ms() - disk->started_ms;
    if (disk->pid || since_ms < disk->pause_ms) {
        return;
    }
    disk->pause_ms = since_ms > 2 * LONGEST_PAUSE_MS ? 0 : 2 * disk->pause_ms + FIRST_PAUSE_MS;
    disk->pause_ms = disk->pause_ms < LONGEST_PAUSE_MS ? disk->pause_ms : LONGEST_PAUSE_MS;
    err_t err;
    if (start_process(disk, &err) != OPTFLEET_OK) {
        persist_suspend(disk->broker, err.message);
    }
}

// Returns false, having closed the socket, if the process has ended.
static bool receive(disk_cache_t *disk) {
    char chunk[256 * 1024];
    ssize_t size = recv(disk->socket, chunk, sizeof chunk, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        close(disk->socket);
        disk->socket = -1;
        disk->input.size = disk->output.size = disk->sent = 0;
        return false;
    }
    buffer_append(&disk->input, chunk, size > 0 ? (size_t)size : 0);
    slice_t rest = buffer_slice(&disk->input);
    for (cache_record_t record; cache_record_read(&rest, &record);) {
        persist_receive(disk->broker, &record);
    }
    cache_record_keep_rest(&disk->input, rest);
    return true;
}

void disk_cache_read(disk_cache_t *disk) {
    if (!receive(disk)) {
        persist_suspend(disk->broker,
                        "the process of the cache on disk ended, and will be started again");
    }
}

// Returns whether all that the core had is sent.
static bool send_all(disk_cache_t *disk) {
    for (;;) {
        if (disk->sent == disk->output.size) {
            disk->sent = disk->output.size = 0;
            persist_take(disk->broker, &disk->output);
        }
        if (disk->output.size == 0) {
            return true;
        }
        ssize_t size = send(disk->socket, disk->output.data + disk->sent,
                            disk->output.size - disk->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size <= 0) {
            return false;
        }
        disk->sent += (size_t)size;
    }
}

zmq_pollitem_t disk_cache_write(disk_cache_t *disk) {
    if (disk->socket < 0) {
        restart_process(disk);
    }
    bool blocked = disk->socket >= 0 && !send_all(disk);
    return (zmq_pollitem_t){.fd = disk->socket,
                            .events = blocked ? ZMQ_POLLIN | ZMQ_POLLOUT : ZMQ_POLLIN};
}

void disk_cache_close(disk_cache_t **disk) {
    disk_cache_t *closed = *disk;
    *disk = NULL;
    if (!closed) {
        return;
    }
    persist_suspend(closed->broker, "");
    int64_t until_ms = clock_now_ms() + CLOSE_LIMIT_MS;
    while (closed->socket >= 0 && clock_now_ms() < until_ms) {
        struct pollfd polled = {.fd = closed->socket, .events = POLLIN | POLLOUT};
        if (send_all(closed)) {
            shutdown(closed->socket, SHUT_WR);
            polled.events = POLLIN;
        }
        poll(&polled, 1, FIRST_PAUSE_MS);
        receive(closed);
    }
    if (closed->pid) {
        kill(closed->pid, SIGKILL);
        process_wait(closed->pid, FIRST_PAUSE_MS, &(int){0});
    }
    file_close(closed->socket);
    buffer_release(&closed->input);
    buffer_release(&closed->output);
    free(closed);
}
