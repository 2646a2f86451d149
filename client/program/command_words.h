// From the text of a command to its words.
#ifndef CLIENT_PROGRAM_COMMAND_WORDS_H
#define CLIENT_PROGRAM_COMMAND_WORDS_H

#include "common/os/process.h"

// Splits as a shell would, but expands nothing.
status_t command_split(const char *text, argv_t *words, err_t *err);

// Adds the words from `first` on, with each @FILE spelled out. At any depth, FILE is relative to
// `folder`, and its path is added to `files`. Either may be null.
status_t command_expand(const argv_t *words, size_t first, const char *folder, argv_t *expanded,
                        argv_t *files, err_t *err);

#endif
