#include "client/episode/reward.h"

static const reward_t REWARDS[] = {
    {"IrInstructionCount", SPACE_INSTRUCTIONS, DIVISOR_ONE},
    {"IrInstructionCountNorm", SPACE_INSTRUCTIONS, DIVISOR_INITIAL},
    {"IrInstructionCountO3", SPACE_INSTRUCTIONS, DIVISOR_GAIN, SPACE_INSTRUCTIONS_O3},
    {"IrInstructionCountOz", SPACE_INSTRUCTIONS, DIVISOR_GAIN, SPACE_INSTRUCTIONS_OZ},
};

const reward_t *reward_at(size_t index) {
    return index < COUNT_OF(REWARDS) ? &REWARDS[index] : NULL;
}

status_t reward_find(const char *name, const reward_t **reward, err_t *err) {
    for (size_t i = 0; i < COUNT_OF(REWARDS); i++) {
        if (strcmp(name, REWARDS[i].name) == 0) {
            *reward = &REWARDS[i];
            return OPTFLEET_OK;
        }
    }
    buffer_t known = {0};
    for (size_t i = 0; i < COUNT_OF(REWARDS); i++) {
        buffer_append_text(&known, i ? ", " : "");
        buffer_append_text(&known, REWARDS[i].name);
    }
    err_format(err, OPTFLEET_BAD_ARGUMENT, "unknown reward space '%.80s'; the spaces are %s", name,
               known.data);
    buffer_release(&known);
    return OPTFLEET_BAD_ARGUMENT;
}

spaces_t reward_facts(const reward_t *reward) {
    return SPACES_OF(reward->cost) |
           (reward->divisor == DIVISOR_GAIN ? SPACES_OF(reward->baseline) : 0);
}

double reward_divisor(const reward_t *reward, const optfleet_program_t *program) {
    int64_t divisor =
        reward->divisor == DIVISOR_ONE ? 1 : program_fact(program, reward->cost)->integer;
    if (reward->divisor == DIVISOR_GAIN) {
        divisor -= program_fact(program, reward->baseline)->integer;
    }
    return divisor > 1 ? (double)divisor : 1;
}
