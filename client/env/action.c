#include "client/env/action.h"

#include "common/base/memory.h"
#include "common/env/catalog.h"
#include "common/env/pipeline.h"

static const char *const LEVELS[][2] = {
    {"-O0", "clang<O0>"}, {"-O1", "clang<O1>"}, {"-O2", "clang<O2>"},
    {"-O3", "clang<O3>"}, {"-Os", "clang<Os>"}, {"-Oz", "clang<Oz>"},
};

action_t *action_new(slice_t name, slice_t pipeline, int64_t index) {
    action_t *action = memory_new(1, sizeof *action + name.size + pipeline.size + 2);
    char *second = action->text + name.size + 1;
    action->references = 1;
    action->index = index;
    action->name = (slice_t){memcpy(action->text, name.data, name.size), name.size};
    action->pipeline = (slice_t){memcpy(second, pipeline.data, pipeline.size), pipeline.size};
    return action;
}

static const char *pipeline_of_flag(const char *flag) {
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        if (strcmp(flag, CATALOG[i].flag) == 0) {
            return CATALOG[i].pipeline;
        }
    }
    for (size_t i = 0; i < COUNT_OF(LEVELS); i++) {
        if (strcmp(flag, LEVELS[i][0]) == 0) {
            return LEVELS[i][1];
        }
    }
    return NULL;
}

// Named bare, instcombine checks that one round was enough, and on valid IR can end the process.
static void resolve_passes(slice_t pipeline, buffer_t *resolved) {
    const char *copied = pipeline.data;
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass);) {
        if (slice_is(pass.name, "instcombine") && pass.parameters.size == 0) {
            buffer_append(resolved, copied, (size_t)(pass.parameters.data - copied));
            buffer_append_text(resolved, "<no-verify-fixpoint>");
            copied = pass.parameters.data;
        }
    }
    buffer_append(resolved, copied, (size_t)(pipeline.data + pipeline.size - copied));
}

// A default pipeline stands for clang's, which the baselines are, unless it is inside module().
static void resolve(slice_t pipeline, buffer_t *resolved) {
    slice_t element;
    for (size_t at = 0; pipeline_next_element(pipeline, &at, &element);) {
        for (size_t i = 0; i < COUNT_OF(LEVELS); i++) {
            char name[16];
            text_print(name, sizeof name, "default<%s>", LEVELS[i][0] + 1);
            element = slice_is(element, name) ? slice_of(LEVELS[i][1]) : element;
        }
        buffer_append_text(resolved, resolved->size ? "," : "");
        resolve_passes(element, resolved);
    }
}

status_t action_parse(const char *text, int64_t index, action_t **action, err_t *err) {
    slice_t name = slice_of(text);
    if (text[0] == '-') {
        const char *pipeline = pipeline_of_flag(text);
        if (!pipeline) {
            return err_set(err, OPTFLEET_BAD_ACTION,
                           "unknown action '%.100s'; 'optfleet actions' lists the flags, and any "
                           "other pass is named without a dash",
                           text);
        }
        *action = action_new(name, slice_of(pipeline), index);
        return OPTFLEET_OK;
    }
    TRY(pipeline_check(name, err));
    SCOPED_BUFFER resolved = {0};
    resolve(name, &resolved);
    status_t status = pipeline_check(buffer_slice(&resolved), err); // it may have grown too long
    if (status == OPTFLEET_OK) {
        *action = action_new(name, buffer_slice(&resolved), index);
    }
    return status;
}

action_t *action_retain(action_t *action) {
    action->references++;
    return action;
}

void action_release(action_t **action) {
    if (*action && --(*action)->references == 0) {
        free(*action);
    }
    *action = NULL;
}
