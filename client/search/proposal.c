#include "client/search/proposal.h"

#include "common/env/pipeline.h"

#include <limits.h>

static void add(proposal_t *proposal, optfleet_action_t action) {
    if (proposal->count < CLIMB_ROOM) {
        proposal->actions[proposal->count++] = action;
    }
}

void proposal_keep(proposal_t *proposal, const sequence_t *sequence, size_t count) {
    proposal->prefix = count > 0 ? sequence->steps[count - 1] : NULL;
}

void proposal_add_move(proposal_t *proposal, size_t move) {
    add(proposal, (optfleet_action_t){(int64_t)move});
}

void proposal_prepend(proposal_t *proposal, const char *action) {
    proposal->count += proposal->count < CLIMB_ROOM;
    memmove(proposal->actions + 1, proposal->actions,
            (proposal->count - 1) * sizeof *proposal->actions);
    proposal->actions[0] = (optfleet_action_t){.text = action};
}

void proposal_add_rest(proposal_t *proposal, const sequence_t *sequence, size_t from) {
    for (size_t i = from; i < sequence->count; i++) {
        add(proposal, (optfleet_action_t){.text = sequence->steps[i]->action->name.data});
    }
}

void proposal_add_words(proposal_t *proposal, const char *words, limits_t limits) {
    static const char BLANKS[] = " \t\r\n";
    words += strspn(words, BLANKS);
    while (*words) {
        slice_t word = {words, strcspn(words, BLANKS)};
        const char *allowed = move_restrict(word, limits, &proposal->words);
        if (allowed) {
            add(proposal, (optfleet_action_t){.text = allowed});
        }
        words += word.size + strspn(words + word.size, BLANKS);
    }
}

bool proposal_is_sound(const char *words) {
    proposal_t all = {0};
    proposal_add_words(&all, words, (limits_t){RISK_UNSAFE, UINT_MAX});
    bool sound = true;
    for (size_t i = 0; i < all.count && sound; i++) {
        action_t *action = NULL;
        sound = action_parse(all.actions[i].text, -1, &action, NULL) != OPTFLEET_OK ||
                risk_of(action->pipeline, NULL) == RISK_NONE;
        action_release(&action);
    }
    arena_release(&all.words);
    return sound;
}

size_t action_passes(const action_t *action) {
    size_t count = 0;
    for (size_t at = 0; pipeline_next_element(action->name, &at, &(slice_t){0});) {
        count++;
    }
    return count;
}

void proposal_add_without(proposal_t *proposal, const action_t *action, size_t omitted) {
    slice_t pass = {0};
    for (size_t at = 0, i = 0; i <= omitted; i++) {
        pipeline_next_element(action->name, &at, &pass);
    }
    char *text = arena_new(&proposal->words, action->name.size, 1);
    text_print(text, action->name.size, "%.*s%s", (int)(pass.data - 1 - action->name.data),
               action->name.data, pass.data + pass.size);
    add(proposal, (optfleet_action_t){.text = text});
}
