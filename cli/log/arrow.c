#include "cli/log/arrow.h"

#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define CONVERTER "optfleet._export_arrow"

enum { CHECK_TIMEOUT_MS = 120000 };

// -P keeps files in the current folder from being imported.
static argv_t python_command(const char *flag, const char *value) {
    const char *python = getenv("OPTFLEET_PYTHON");
    const char *const words[] = {python && *python ? python : "python3", "-P", flag, value};
    argv_t argv = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        argv_add(&argv, "%s", words[i]);
    }
    return argv;
}

static slice_t last_line(slice_t text) {
    text.size -= text.size > 0 && text.data[text.size - 1] == '\n';
    size_t start = text.size;
    while (start > 0 && text.data[start - 1] != '\n') {
        start--;
    }
    return start ? (slice_t){text.data + start, text.size - start} : text;
}

status_t arrow_check(err_t *err) {
    SCOPED_ARGV argv = python_command("-c", "import " CONVERTER);
    SCOPED_RUN run = {.timeout_ms = CHECK_TIMEOUT_MS};
    err_t cause;
    status_t status = process_run(&argv, &run, &cause);
    if (status != OPTFLEET_OK || run.wait_status != 0) {
        slice_t why = status ? slice_of(cause.message) : last_line(buffer_slice(&run.errors));
        status = err_set(err, OPTFLEET_FAILED,
                         "Parquet and Arrow need Python with optfleet and pyarrow: run \"pip "
                         "install 'optfleet[arrow]'\" for %s, or set OPTFLEET_PYTHON to a Python "
                         "that has them (%.*s)",
                         argv.words[0], SLICE_ARGS(slice_head(why, 150)));
    }
    return status;
}

static const char *shape_name(shape_t shape) {
    return shape == SHAPE_INTEGER  ? "integer"
           : shape == SHAPE_VECTOR ? "vector"
           : shape == SHAPE_TEXT   ? "text"
                                   : "bytes";
}

status_t arrow_start(export_t *export, const char *format, pid_t *converter, err_t *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot make a pipe: %s", strerror(errno));
    }
    argv_t argv = python_command("-m", CONVERTER);
    argv_add(&argv, "%s", format);
    argv_add(&argv, "%s", export->best ? "best" : "transitions");
    for (size_t i = 0; i < export->spec.count; i++) {
        const recorded_space_t *space = &export->spec.spaces[i];
        argv_add(&argv, "%s:%s", shape_name(SPACES[space->query.space].shape), space->name.text);
    }
    (void)signal(SIGPIPE, SIG_IGN); // so that the draft is removed if the converter dies
    status_t status =
        process_spawn(&argv, (int[]){ends[0], export->fd, STDERR_FILENO}, converter, err);
    argv_release(&argv);
    file_close(ends[0]);
    if (status == OPTFLEET_OK) {
        export->fd = ends[1];
    } else {
        file_close(ends[1]);
    }
    return status;
}

status_t arrow_finish(export_t *export, pid_t converter, status_t status, err_t *err) {
    if (status != OPTFLEET_OK) {
        kill(converter, SIGKILL); // before it sees the end of its input, and finishes the file
    }
    file_close(export->fd);
    int wait_status = 0;
    process_wait(converter, INT64_MAX, &wait_status);
    if (status == OPTFLEET_OK && wait_status != 0) {
        char end[64];
        process_describe_end(wait_status, end, sizeof end);
        return err_set(err, OPTFLEET_SYSTEM, "cannot write the export: the converter %s", end);
    }
    return status;
}
