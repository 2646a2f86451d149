#include "client/observe/value.h"

static const struct {
    optfleet_kind_t kind;
    value_kind_t wire;
} SHAPES[] = {
    [SHAPE_INTEGER] = {OPTFLEET_INTEGER, VALUE_INTEGER},
    [SHAPE_TEXT] = {OPTFLEET_TEXT, VALUE_TEXT},
    [SHAPE_BYTES] = {OPTFLEET_BYTES, VALUE_BYTES},
    [SHAPE_VECTOR] = {OPTFLEET_VECTOR, VALUE_BYTES},
    [SHAPE_REALS] = {OPTFLEET_REALS, VALUE_BYTES},
};

optfleet_kind_t value_kind_of(space_t space) {
    return SHAPES[SPACES[space_source(space)].shape].kind;
}

status_t value_read(space_t space, const value_t *wire, optfleet_value_t *value, err_t *err) {
    const space_info_t *info = &SPACES[space];
    if (wire->kind != SHAPES[info->shape].wire ||
        (info->length && wire->data.size != info->length * sizeof(int64_t))) {
        return err_set(err, OPTFLEET_BAD_MESSAGE, "the fleet's %s has the wrong shape", info->name);
    }
    *value =
        (optfleet_value_t){value_kind_of(space), wire->integer, wire->data.data, wire->data.size};
    return OPTFLEET_OK;
}

status_t value_check_result(const item_t *item, const result_t *result, err_t *err) {
    if (result->error != OPTFLEET_OK) {
        status_t status = result->error <= OPTFLEET_BAD_MESSAGE ? result->error : OPTFLEET_FAILED;
        return err_set(err, status, "%.*s", SLICE_ARGS(result->message));
    }
    bool whole = result->outcome == OPTFLEET_PASS ? result->steps.count == item->actions.count
                                                  : result->steps.count < item->actions.count;
    if (result->outcome != OPTFLEET_PASS &&
        (item->actions.count == 0 || result->values.count < item->observe.count)) {
        // The state itself could not be had, so there is nothing to observe.
        return err_set(err, OPTFLEET_FAILED, "%.*s", SLICE_ARGS(result->message));
    }
    if (!whole || result->values.count != item->observe.count) {
        return err_set(err, OPTFLEET_BAD_MESSAGE, "the fleet's result does not fit the request");
    }
    return OPTFLEET_OK;
}
