#include "cli/search/program_list.h"

#include <optfleet.h>

enum { MOST_PROGRAMS = 1 << 21 };

static status_t add_members(optfleet_dataset_t *dataset, uint64_t limit, argv_t *programs,
                            err_t *err) {
    uint64_t count = 0;
    TRY(optfleet_dataset_list(dataset, NULL, &count, err));
    count = limit && limit < count ? limit : count;
    if (count == 0 || count > MOST_PROGRAMS) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       count ? "%s has too many programs; say how many to take with --limit"
                             : "%s holds no programs",
                       optfleet_dataset_info(dataset)->name);
    }
    for (uint64_t i = 0; i < count; i++) {
        argv_add(programs, "%s", optfleet_dataset_program(dataset, i));
    }
    return OPTFLEET_OK;
}

status_t program_list_expand(const argv_t *operands, uint64_t limit, argv_t *programs, err_t *err) {
    for (size_t i = 0; i < operands->count; i++) {
        optfleet_dataset_t *dataset = NULL;
        if (optfleet_dataset_open(operands->words[i], &dataset, NULL) != OPTFLEET_OK) {
            argv_add(programs, "%s", operands->words[i]);
            continue;
        }
        status_t status = add_members(dataset, limit, programs, err);
        optfleet_dataset_destroy(&dataset);
        TRY(status);
    }
    return OPTFLEET_OK;
}

char *program_list_file_name(const char *program) {
    const char *slash = strrchr(program, '/');
    const char *name = slash ? slash + 1 : program;
    const char *dot = strrchr(name, '.');
    return text_format("%.*s.bc", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}
