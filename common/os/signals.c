#include "common/os/signals.h"

#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile sig_atomic_t stop_count;

static void on_stop(int number) {
    (void)number;
    stop_count = stop_count + 1;
}

void signals_catch_stop(void) {
    struct sigaction action = {.sa_handler = on_stop};
    struct sigaction hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) { // nohup
        sigaction(SIGHUP, &action, NULL);
    }
}

int signals_stop_count(void) {
    return stop_count;
}

void signals_become_daemon(pid_t parent) {
    signals_catch_stop();
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGTTOU, SIG_IGN); // children of `up` share its terminal from the background
    if (parent > 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != parent) {
            on_stop(SIGTERM);
        }
    }
}
