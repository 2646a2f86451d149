// CompilerGym's tables States and Observations, as its SynchronousSqliteLogger fills them.
#ifndef LOGGER_RECORD_COMPILERGYM_TABLES_H
#define LOGGER_RECORD_COMPILERGYM_TABLES_H

#include "log/row_batch.h"
#include "logger/record/fetch.h"

enum { COMPILERGYM_SPACE_COUNT = 5 };

// What a row of Observations is made from.
extern const char *const COMPILERGYM_SPACES[COMPILERGYM_SPACE_COUNT];

typedef struct tables compilergym_tables_t;

// A row of Steps.
typedef struct {
    state_ref_t before;
    step_t after;
    slice_t action;
    slice_t pipeline;
    bool passed;
    bool done;
} logged_step_t;

compilergym_tables_t *compilergym_new(fetcher_t *fetcher);
void compilergym_destroy(compilergym_tables_t **tables);

// Each adds a row of States, unless an action on the path is not one of the 124 or the log lacks
// the path. Then it leaves `*state` as it was.
status_t compilergym_add_start(compilergym_tables_t *tables, state_ref_t ref, row_batch_t *batch,
                               digest_t *state, err_t *err);
status_t compilergym_add_step(compilergym_tables_t *tables, const logged_step_t *step,
                              row_batch_t *batch, digest_t *state, err_t *err);

// `values` are of COMPILERGYM_SPACES.
status_t compilergym_add_observation(const digest_t *state, const value_t *values,
                                     row_batch_t *batch, err_t *err);

// What the reward IrInstructionCountOz divides by; NaN if the baseline fails.
status_t compilergym_divisor(compilergym_tables_t *tables, uint64_t program, step_t start,
                             double *divisor, err_t *err);

// The standard action that does what `pipeline` does, by preference the one called `name`; or -1.
int compilergym_action(slice_t name, slice_t pipeline);

// Appends a program's name in CompilerGym's spelling.
void compilergym_append_uri(buffer_t *out, slice_t benchmark);

#endif
