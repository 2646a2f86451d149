#include "cli/fleet/daemon.h"

#include "common/os/clock.h"
#include "common/os/diag.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 10000, HEALTHY_MS = 15000, STOP_GRACE_MS = 10000 };

status_t daemon_start(daemon_t *daemon, int output, err_t *err) {
    daemon->started_ms = clock_now_ms();
    return daemon->argv.count
               ? process_spawn(&daemon->argv, (int[]){-1, output, STDERR_FILENO}, &daemon->pid, err)
               : OPTFLEET_OK;
}

bool daemon_reap(daemon_t *daemon) {
    bool ended = daemon->pid && process_wait(daemon->pid, 0, &daemon->wait_status);
    daemon->pid = ended ? 0 : daemon->pid;
    return ended;
}

static void schedule(daemon_t *daemon, int64_t now_ms) {
    bool killed = WIFSIGNALED(daemon->wait_status) && WTERMSIG(daemon->wait_status) == SIGKILL;
    if (killed || now_ms - daemon->started_ms > HEALTHY_MS) {
        daemon->pause_ms = 0;
    }
    daemon->restart_ms = now_ms + daemon->pause_ms;
    daemon->pause_ms = daemon->pause_ms * 2 + FIRST_PAUSE_MS;
    daemon->pause_ms = daemon->pause_ms < LONGEST_PAUSE_MS ? daemon->pause_ms : LONGEST_PAUSE_MS;
}

void daemon_keep(daemon_t *daemon, int64_t now_ms) {
    if (daemon_reap(daemon)) {
        char end[64];
        process_describe_end(daemon->wait_status, end, sizeof end);
        diag("up", "the %s %s, and will be started again", daemon->name, end);
        schedule(daemon, now_ms);
    }
    err_t err;
    if (!daemon->pid && now_ms >= daemon->restart_ms &&
        daemon_start(daemon, -1, &err) != OPTFLEET_OK) {
        diag("up", "%s", err.message);
        daemon->restart_ms = now_ms + LONGEST_PAUSE_MS;
    }
}

bool daemon_stop(daemon_t *daemon) {
    int wait_status = 0;
    if (daemon->pid) {
        kill(daemon->pid, SIGCONT);
        wait_status = process_stop(daemon->pid, STOP_GRACE_MS);
    }
    daemon->pid = 0;
    argv_release(&daemon->argv);
    // One that had only just started has not yet caught the signal, and has nothing to save.
    return wait_status == 0 || (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGTERM);
}
