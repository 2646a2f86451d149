// `optfleet log tail`. It asks for a page only once the last is written out, so a slow reader holds
// nothing, here or in the fleet.
#include "cli/log/session.h"
#include "common/os/clock.h"
#include "log/page.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { POLL_MS = 20, ASK_AGAIN_MS = 500, PATIENCE_MS = 60000 };

typedef struct {
    log_session_t session;
    uint64_t cursor;
    uint64_t last; // how many rows before the end to start; UINT64_MAX: at `cursor`
    uint64_t left;
    uint64_t parent;
    bool json;
    bool stops;
    link_t *link;
    char name[2 * CLIENT_NAME_BYTES + 1];
} tail_t;

static status_t take_answer(const tail_t *tail, const message_t *message, err_t *err) {
    if (message->type == MESSAGE_WELCOME && !message->logging) {
        return err_set(err, OPTFLEET_REFUSED, "the fleet at %s does not log; start it with --log",
                       tail->session.cli.options.endpoint);
    }
    bool is_fault = message->type == MESSAGE_REFUSED ||
                    (message->type == MESSAGE_PAGE && message->message.size);
    return is_fault ? err_set(err, OPTFLEET_REFUSED, "%.*s", SLICE_ARGS(message->message))
                    : OPTFLEET_OK;
}

// The fetch is repeated until it is answered, since the broker drops it if there is no logger.
static status_t ask(tail_t *tail, uint64_t *cursor, uint64_t *end, buffer_t *lines, err_t *err) {
    const optfleet_options_t *options = &tail->session.cli.options;
    wait_timeout_t patience = {.limit_ms = options->patience_ms ? (int64_t)options->patience_ms
                                                                : PATIENCE_MS};
    for (int64_t now_ms = clock_now_ms(), ask_ms = now_ms;;) {
        if (now_ms >= ask_ms && link_is_joined(tail->link)) {
            link_send(tail->link,
                      &(message_t){MESSAGE_READ, .name = slice_of(tail->name), .after = *cursor});
            ask_ms = now_ms + ASK_AGAIN_MS;
        }
        packet_t *packet = link_receive(tail->link, POLL_MS, -1);
        const message_t *message = packet ? &packet->message : &(message_t){0};
        status_t status = take_answer(tail, message, err);
        bool answered = message->type == MESSAGE_PAGE && message->after == *cursor;
        if (answered) {
            buffer_append(lines, message->lines.data ? message->lines.data : "",
                          message->lines.size);
            *cursor = message->cursor;
            *end = message->end;
        }
        packet_release(&packet);
        if (answered || status != OPTFLEET_OK) {
            return status;
        }
        int64_t before_ms = now_ms;
        now_ms = clock_now_ms();
        if (wait_timeout_spend(&patience, now_ms - before_ms) != MISSING_NOTHING) {
            return err_set(err, OPTFLEET_UNAVAILABLE,
                           "no %s has answered at %s for %g s; resume with --after %" PRIu64,
                           link_is_joined(tail->link) ? "logger" : "broker", options->endpoint,
                           (double)patience.limit_ms / 1000, tail->cursor);
        }
    }
}

static status_t fetch(tail_t *tail, uint64_t *cursor, uint64_t *end, buffer_t *lines, err_t *err) {
    reader_t *reader = tail->session.reader;
    lines->size = 0;
    if (!reader) {
        return ask(tail, cursor, end, lines, err);
    }
    *end = page_end(reader);
    return page_read(reader, cursor, lines, err);
}

static void print_plainly(slice_t line) {
    static const char *const KEYS[] = {"cursor", "episode_id",   "step",   "benchmark_uri",
                                       "action", "instructions", "reward", "outcome"};
    cJSON *row = cJSON_ParseWithLength(line.data, line.size);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        cJSON *cell = cJSON_GetObjectItem(row, KEYS[i]);
        const char *gap = i + 1 < COUNT_OF(KEYS) ? "\t" : "\n";
        if (cJSON_IsString(cell)) {
            text_make_line(cell->valuestring);
            printf("%s%s", cell->valuestring, gap);
        } else if (cJSON_IsNumber(cell)) {
            printf("%.*g%s", strcmp(KEYS[i], "reward") == 0 ? 6 : 16, cell->valuedouble, gap);
        } else {
            printf("-%s", gap);
        }
    }
    cJSON_Delete(row);
}

static void print(tail_t *tail, slice_t lines) {
    for (const char *end = NULL; tail->left > 0 && (end = memchr(lines.data, '\n', lines.size));
         tail->left--) {
        slice_t line = {lines.data, (size_t)(end + 1 - lines.data)};
        lines = (slice_t){end + 1, lines.size - line.size};
        if (tail->json) {
            (void)fwrite(line.data, 1, line.size, stdout);
        } else {
            print_plainly(line);
        }
    }
}

// As under `| head`. With no row to write, no SIGPIPE would ever tell.
static bool is_unread(void) {
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) > 0;
}

static status_t follow(tail_t *tail, buffer_t *lines, err_t *err) {
    uint64_t goal = 0;
    TRY(fetch(tail, &(uint64_t){(uint64_t)1 << 62}, &goal, lines, err));
    if (tail->last != UINT64_MAX) {
        tail->cursor = goal > tail->last ? goal - tail->last : 0;
    }
    while (tail->left > 0 && fflush(stdout) == 0 && !is_unread() &&
           !(tail->parent && getppid() != (pid_t)tail->parent)) {
        uint64_t end = 0;
        uint64_t after = tail->cursor;
        TRY(fetch(tail, &tail->cursor, &end, lines, err));
        if (after > end) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "the cursor %" PRIu64 " is past this log's last, %" PRIu64
                           "; a cursor belongs to one file",
                           after, end);
        }
        print(tail, buffer_slice(lines));
        if (tail->stops && tail->cursor >= goal) {
            break;
        }
        clock_sleep_ms(lines->size ? 0 : POLL_MS);
        if (tail->session.reader && tail->session.reader->is_frozen) { // its owner may append
            reader_close(&tail->session.reader);
            TRY(log_session_open(&tail->session, err));
        }
    }
    return OPTFLEET_OK;
}

static status_t run(tail_t *tail, err_t *err) {
    log_session_t *session = &tail->session;
    const optfleet_options_t *options = &session->cli.options;
    if (tail->cursor && tail->last != UINT64_MAX) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "give --after or --last, not both");
    }
    const char *operand = session->operands.count == 1 ? session->operands.words[0] : "";
    if (strstr(operand, "://")) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "to follow a fleet, write --connect %s",
                       operand);
    }
    if (session->operands.count > 0 || !options->endpoint) {
        TRY(log_session_open(session, err));
        TRY(reader_need_steps(session->reader, err));
    } else {
        digest_random_hex(tail->name, CLIENT_NAME_BYTES);
        link_options_t link = {options->endpoint, ROLE_CLIENT, tail->name, .keys = options->keys};
        TRY(link_open(&link, &tail->link, err));
    }
    SCOPED_BUFFER lines = {0};
    status_t status = follow(tail, &lines, err);
    link_close(&tail->link);
    return status;
}

int log_tail_command(int argc, char **argv) {
    tail_t tail = {.last = UINT64_MAX, .left = UINT64_MAX};
    cli_t *cli = &tail.session.cli;
    log_session_init(&tail.session, "log tail");
    const flag_t flags[] = {
        {"connect", 0, FLAG_TEXT, &cli->options.endpoint, "ENDPOINT",
         .help = "without DB, follow this broker's logger (default: $OPTFLEET_BROKER)"},
        {"after", 0, FLAG_NUMBER, &tail.cursor, "CURSOR", "start after this row (default: 0)",
         .most = (uint64_t)1 << 62},
        {"last", 'n', FLAG_NUMBER, &tail.last, "N", "or start N rows before the end",
         .most = (uint64_t)1 << 62},
        {"limit", 0, FLAG_NUMBER, &tail.left, "N", .help = "stop after N rows"},
        {"no-follow", 0, FLAG_SWITCH, &tail.stops, .help = "stop at the end of the log"},
        {"json", 0, FLAG_SWITCH, &tail.json, .help = "every column, with tags and values"},
        cli_flag(cli, "keys"),
        cli_flag(cli, "patience"),
        {"parent", 0, FLAG_NUMBER, &tail.parent, .most = INT32_MAX},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet log tail",
        .operands = "[DB]",
        .about = "Prints a line for each transition, and waits for more. Each line has its cursor.",
        .examples = "  optfleet log tail run.db --last 10\n"
                    "  optfleet log tail --connect tcp://10.0.0.5:7455 --after 52000 --json\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &tail.session.operands, &exit_status)) {
        argv_release(&tail.session.operands);
        return exit_status;
    }
    err_t err;
    return log_session_finish(&tail.session, run(&tail, &err), &err);
}
