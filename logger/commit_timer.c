#include "logger/commit_timer.h"

static status_t note_refusal(commit_timer_t *timer, const message_t *refused, int64_t now_ms,
                             err_t *err) {
    if (!timer->refused) {
        timer->refused = true;
        timer->refused_at_ms = now_ms;
    }
    // The place may be held by a dead predecessor. The link says hello again by itself.
    if (refused->error == OPTFLEET_OVERLOADED &&
        now_ms - timer->refused_at_ms < COMMIT_TIMER_RETRY_MS) {
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_REFUSED, "%.*s", SLICE_ARGS(refused->message));
}

status_t commit_timer_note(commit_timer_t *timer, const message_t *message, int64_t now_ms,
                           err_t *err) {
    if (message->type == MESSAGE_REFUSED) {
        return note_refusal(timer, message, now_ms, err);
    }
    if (message->type == MESSAGE_WELCOME) {
        timer->refused = false;
    }
    if (message->type == MESSAGE_LOG) {
        if (!timer->grouping) {
            timer->grouping = true;
            timer->group_start_ms = now_ms;
            timer->group_rows = 0;
        }
        timer->group_rows += message->rows.count;
        // A flush that asks how far the recorder is must not wait for an interval each time.
        if (message->rows.count + message->episodes.count == 0) {
            timer->group_rows = timer->batch_rows;
        }
    }
    return OPTFLEET_OK;
}

static int64_t left_ms(const commit_timer_t *timer, int64_t now_ms) {
    return timer->group_start_ms + (int64_t)timer->interval_ms - now_ms;
}

int64_t commit_timer_wait_ms(const commit_timer_t *timer, int64_t now_ms) {
    int64_t wait_ms = timer->grouping ? left_ms(timer, now_ms) : COMMIT_TIMER_IDLE_MS;
    return wait_ms < 0 ? 0 : wait_ms < COMMIT_TIMER_IDLE_MS ? wait_ms : COMMIT_TIMER_IDLE_MS;
}

bool commit_timer_end_group(commit_timer_t *timer, bool drained, int64_t now_ms) {
    bool ends =
        timer->grouping && (timer->group_rows >= timer->batch_rows ||
                            left_ms(timer, now_ms) <= (drained ? 0 : -COMMIT_TIMER_GROUP_MS));
    timer->grouping = timer->grouping && !ends;
    return ends;
}
