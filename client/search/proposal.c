#include "client/search/proposal.h"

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

void proposal_add_rest(proposal_t *proposal, const sequence_t *sequence, size_t from) {
    for (size_t i = from; i < sequence->count; i++) {
        add(proposal, (optfleet_action_t){.text = sequence->steps[i]->action->name.data});
    }
}

void proposal_add_words(proposal_t *proposal, const char *words, unsigned llvm_major) {
    static const char BLANKS[] = " \t\r\n";
    words += strspn(words, BLANKS);
    while (*words) {
        slice_t word = {words, strcspn(words, BLANKS)};
        if (move_exists(word, llvm_major)) {
            add(proposal, (optfleet_action_t){.text = arena_copy(&proposal->words, word).data});
        }
        words += word.size + strspn(words + word.size, BLANKS);
    }
}

// The comma, or the end, that follows the pass at `text`.
static const char *pass_end(const char *text) {
    for (int depth = 0; *text && (*text != ',' || depth > 0); text++) {
        depth += (*text == '(') - (*text == ')');
    }
    return text;
}

size_t action_passes(const action_t *action) {
    size_t count = 1;
    for (const char *at = pass_end(action->name.data); *at; at = pass_end(at + 1)) {
        count++;
    }
    return count;
}

void proposal_add_without(proposal_t *proposal, const action_t *action, size_t omitted) {
    const char *cut = pass_end(action->name.data);
    for (; omitted > 1; omitted--) {
        cut = pass_end(cut + 1);
    }
    char *text = arena_new(&proposal->words, action->name.size, 1);
    text_print(text, action->name.size, "%.*s%s", (int)(cut - action->name.data), action->name.data,
               pass_end(cut + 1));
    add(proposal, (optfleet_action_t){.text = text});
}
