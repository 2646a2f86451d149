// Reading the observations that have a structure: graphs, tokens and Inst2vec statements.
//
// A view, such as AutophaseDict, ProgramlJson or Inst2vec, is a presentation that the command and
// the Python package make. Asked for one, this library gives the value of its source: Autophase,
// Programl or Inst2vecPreprocessedText.
#ifndef OPTFLEET_OBSERVATION_H
#define OPTFLEET_OBSERVATION_H

#include <optfleet.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// The name of an entry of Autophase or InstCount, of a graph's node_token, or of LexedIr's
// token_id. "" for a number that is not in use, and null past the last.
const char *optfleet_space_entry(const char *space, size_t index);

// Borrows from a value, and like it has no alignment.
typedef struct {
    const void *data;
    size_t bytes;
    size_t element_bytes; // of a number, which varies with the values; 0: texts that end in NULs
} optfleet_array_t;

// An array of a Programl, ProgramlArrays or LexedIr value. One that is absent has null `data`.
optfleet_array_t optfleet_value_array(const optfleet_value_t *value, const char *name);

// One of its bytes / element_bytes numbers, or 0 past the last.
int64_t optfleet_array_number(optfleet_array_t array, size_t index);

enum { OPTFLEET_INST2VEC_WIDTH = 200, OPTFLEET_INST2VEC_UNKNOWN = 8564 };

// Inst2vec's vocabulary and vectors. Immutable, so threads may share one.
typedef struct optfleet_inst2vec optfleet_inst2vec_t;

// Reads the vocabulary and vectors. Fails with OPTFLEET_NOT_FOUND until the dataset "inst2vec" is
// installed.
optfleet_status_t optfleet_inst2vec_open(optfleet_inst2vec_t **inst2vec, optfleet_error_t *error);

// Releases them, which ends the use of optfleet_inst2vec_vectors()'s result.
void optfleet_inst2vec_destroy(optfleet_inst2vec_t **inst2vec);

// Writes the index of each statement of an Inst2vecPreprocessedText value, up to `capacity` of
// them. Returns how many statements there are. Unless `exact`, a statement also matches an entry
// that differs only in what LLVM has changed since, such as typed pointers.
size_t optfleet_inst2vec_encode(const optfleet_inst2vec_t *inst2vec,
                                const optfleet_value_t *statements, bool exact, int64_t *indices,
                                size_t capacity);

// OPTFLEET_INST2VEC_WIDTH numbers for each index, from 0 to OPTFLEET_INST2VEC_UNKNOWN.
const float *optfleet_inst2vec_vectors(const optfleet_inst2vec_t *inst2vec);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
