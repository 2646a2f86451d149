// Drives searches until one is over.
#include "client/search/search.h"
#include "common/os/clock.h"

enum { ASK_INTERVAL_MS = 50 };

typedef struct {
    optfleet_search_t *const *searches;
    size_t count;
} field_t;

static bool any_is_due(void *opaque) {
    const field_t *field = opaque;
    int64_t now_ms = clock_now_ms();
    bool due = false;
    for (size_t i = 0; i < field->count; i++) {
        search_report(field->searches[i], now_ms);
        due = due || search_is_due(field->searches[i], now_ms);
    }
    return due;
}

status_t optfleet_search_wait(optfleet_search_t *const *searches, size_t count, size_t *over,
                              err_t *error) {
    for (size_t i = 0; i < count; i++) {
        count = searches[i]->program->fleet == searches[0]->program->fleet ? count : 0;
    }
    if (count == 0) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "wait for one or more searches of one fleet");
    }
    optfleet_t *fleet = searches[0]->program->fleet;
    for (int64_t asked_ms = clock_now_ms();;) {
        for (*over = 0; *over < count; ++*over) {
            optfleet_search_t *search = searches[*over];
            if (search_is_due(search, clock_now_ms())) {
                TRY(search_advance(search, clock_now_ms(), error));
            }
            if (search->stage == STAGE_OVER) {
                return OPTFLEET_OK;
            }
        }
        // A wait asks only when it lasts, and cached results come at once.
        if (clock_now_ms() - asked_ms >= ASK_INTERVAL_MS) {
            asked_ms = clock_now_ms();
            if (interrupt_asked(fleet->interrupt)) {
                return err_set(error, OPTFLEET_INTERRUPTED, "interrupted");
            }
        }
        TRY(session_wait(fleet, (wait_t){any_is_due, &(field_t){searches, count}}, error));
    }
}

status_t optfleet_search(optfleet_program_t *program, const optfleet_search_options_t *options,
                         optfleet_env_t **best, err_t *error) {
    optfleet_search_t *search = NULL;
    *best = NULL;
    TRY(optfleet_search_start(program, options, &search, error));
    status_t status = optfleet_search_wait(&search, 1, &(size_t){0}, error);
    bool has_result = status == OPTFLEET_OK || status == OPTFLEET_INTERRUPTED;
    status_t ending = optfleet_search_finish(&search, has_result ? best : NULL, error);
    return has_result ? ending : status;
}
