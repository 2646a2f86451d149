#include "logger/pace.h"

static status_t note_refusal(pace_t *pace, const message_t *refused, int64_t now_ms, err_t *err) {
    if (!pace->refused) {
        pace->refused = true;
        pace->refused_at_ms = now_ms;
    }
    // The place may be held by a dead predecessor. The link says hello again by itself.
    if (refused->error == OPTFLEET_OVERLOADED && now_ms - pace->refused_at_ms < PACE_RETRY_MS) {
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_REFUSED, "%.*s", SLICE_ARGS(refused->message));
}

status_t pace_note(pace_t *pace, const message_t *message, int64_t now_ms, err_t *err) {
    if (message->type == MESSAGE_REFUSED) {
        return note_refusal(pace, message, now_ms, err);
    }
    if (message->type == MESSAGE_WELCOME) {
        pace->refused = false;
    }
    if (message->type == MESSAGE_LOG) {
        if (!pace->grouping) {
            pace->grouping = true;
            pace->group_start_ms = now_ms;
            pace->group_rows = 0;
        }
        pace->group_rows += message->rows.count;
        // A flush that asks how far the recorder is must not wait for an interval each time.
        if (message->rows.count + message->episodes.count == 0) {
            pace->group_rows = pace->batch_rows;
        }
    }
    return OPTFLEET_OK;
}

static int64_t left_ms(const pace_t *pace, int64_t now_ms) {
    return pace->group_start_ms + (int64_t)pace->interval_ms - now_ms;
}

int64_t pace_wait_ms(const pace_t *pace, int64_t now_ms) {
    int64_t wait_ms = pace->grouping ? left_ms(pace, now_ms) : PACE_IDLE_MS;
    return wait_ms < 0 ? 0 : wait_ms < PACE_IDLE_MS ? wait_ms : PACE_IDLE_MS;
}

bool pace_end_group(pace_t *pace, bool drained, int64_t now_ms) {
    bool ends = pace->grouping && (pace->group_rows >= pace->batch_rows ||
                                   left_ms(pace, now_ms) <= (drained ? 0 : -PACE_GROUP_MS));
    pace->grouping = pace->grouping && !ends;
    return ends;
}
