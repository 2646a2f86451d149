#include "cli/bench/draw.h"

#include <optfleet.h>

typedef struct {
    optfleet_dataset_t *dataset;
    uint64_t size;
} shuffled_t;

static void deal(const shuffled_t *decks, size_t shuffled_count, uint64_t count, uint64_t seed,
                 argv_t *programs) {
    size_t goal = programs->count + count;
    for (uint64_t round = 0; round < count; round++) {
        for (const shuffled_t *shuffled = decks; shuffled < decks + shuffled_count; shuffled++) {
            if (round < shuffled->size && programs->count < goal) {
                uint64_t index = optfleet_dataset_shuffle(shuffled->size, seed, round);
                argv_add(programs, "%s", optfleet_dataset_program(shuffled->dataset, index));
            }
        }
    }
}

status_t draw_programs(const argv_t *operands, uint64_t count, uint64_t seed, argv_t *programs,
                       err_t *err) {
    shuffled_t *decks = memory_new(operands->count, sizeof *decks);
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < operands->count && status == OPTFLEET_OK; i++) {
        if (optfleet_dataset_open(operands->words[i], &decks[i].dataset, NULL) == OPTFLEET_OK) {
            status = optfleet_dataset_list(decks[i].dataset, NULL, &decks[i].size, err);
        } else {
            argv_add(programs, "%s", operands->words[i]);
        }
    }
    if (status == OPTFLEET_OK) {
        deal(decks, operands->count, count, seed, programs);
    }
    for (size_t i = 0; i < operands->count; i++) {
        optfleet_dataset_destroy(&decks[i].dataset);
    }
    free(decks);
    if (status == OPTFLEET_OK && programs->count == 0) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s holds no programs", operands->words[0]);
    }
    return status;
}
