#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/fleet/overview.h"
#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/signals.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { POLL_MS = 50 };

typedef struct {
    bool json;
    bool watch;
    uint64_t interval_ms;
    cJSON *before;
    int64_t before_ms;
} view_t;

static void print(const view_t *view, const cJSON *report) {
    struct winsize window;
    if (view->json) {
        SCOPED_TEXT text = memory_check(cJSON_PrintUnformatted(report));
        puts(text);
    } else if (view->watch && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0) {
        printf("\033[H\033[J");
        overview_print(report, window.ws_row);
    } else {
        printf("%s", view->before ? "\n" : "");
        overview_print(report, SIZE_MAX);
    }
}

static status_t show(optfleet_t *fleet, view_t *view, err_t *err) {
    char *text = NULL;
    TRY(optfleet_report(fleet, &text, err));
    cJSON *report = cJSON_Parse(text);
    free(text);
    int64_t now_ms = clock_now_ms();
    if (view->before) {
        overview_add_rates(report, view->before, (double)(now_ms - view->before_ms) / 1000);
    }
    print(view, report);
    cJSON_Delete(view->before);
    view->before = report;
    view->before_ms = now_ms;
    return OPTFLEET_OK;
}

static status_t watch(optfleet_t *fleet, view_t *view, err_t *err) {
    while (signals_stop_count() == 0 && fflush(stdout) == 0) {
        int64_t left_ms = view->before_ms + (int64_t)view->interval_ms - clock_now_ms();
        if (left_ms > 0) {
            clock_sleep_ms(left_ms < POLL_MS ? left_ms : POLL_MS);
        }
        TRY(left_ms > 0 ? optfleet_poll(fleet, err) : show(fleet, view, err));
    }
    return OPTFLEET_OK;
}

static status_t run(cli_t *cli, view_t *view, err_t *err) {
    if (view->watch && !cli->options.endpoint) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--watch needs a fleet; name it with --connect or $OPTFLEET_BROKER");
    }
    TRY(cli_open(cli, err));
    if (!cli->options.endpoint) {
        diag("status", "no broker is named, so this is a new private fleet; see --connect");
    }
    TRY(show(cli->fleet, view, err));
    status_t status = view->watch ? watch(cli->fleet, view, err) : OPTFLEET_OK;
    return status == OPTFLEET_INTERRUPTED ? OPTFLEET_OK : status;
}

int status_command(int argc, char **argv) {
    cli_t cli;
    cli_init(&cli, "status");
    view_t view = {.interval_ms = 1000};
    const flag_t flags[] = {
        {"json", 0, FLAG_SWITCH, &view.json, .help = "print JSON, which holds more"},
        {"watch", 0, FLAG_SWITCH, &view.watch, .help = "keep showing it, with rates, until Ctrl-C"},
        {"interval", 0, FLAG_DURATION, &view.interval_ms, "TIME",
         .help = "of --watch (default: 1s)"},
        cli_flag(&cli, "connect"),
        cli_flag(&cli, "keys"),
        cli_flag(&cli, "patience"),
        cli_flag(&cli, "workers"),
        {0},
    };
    const usage_t usage = {
        .command = "optfleet status",
        .about =
            "Shows a fleet's processes, load and latest failures. With no broker named, it shows\n"
            "a new private fleet, which tells whether this installation works.",
        .examples = "  optfleet status --connect tcp://127.0.0.1:7455 --watch\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    err_t err;
    if (flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        exit_status = cli_report_error(&cli, run(&cli, &view, &err), &err);
    }
    cJSON_Delete(view.before);
    return cli_finish(&cli, exit_status);
}
