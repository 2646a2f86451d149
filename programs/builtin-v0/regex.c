// Compiles regular expressions to position automata held in bit sets, and matches them against
// random strings. Each answer is checked with a backtracking matcher that walks the syntax tree.
// The syntax is lower-case letters, ".", classes such as "[a-c]" and "[^d]", groups, "|", "*", "+"
// and "?". A pattern must match the whole string.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NODES = 64, LETTERS = 26, STRINGS = 10000, MAX_LENGTH = 14 };

typedef enum { SET, SEQUENCE, CHOICE, OPTIONAL, REPEAT } Kind;

// Each SET node is a state of the automaton, and its index is its bit in a set of states.
typedef struct Node {
    Kind kind;
    uint32_t letters;
    const struct Node *left, *right;
    bool nullable;
    uint64_t first, last;
} Node;

typedef struct {
    const char *at;
    int count;
    Node nodes[MAX_NODES];
    uint64_t follow[MAX_NODES];
    uint64_t accepts[LETTERS];
} Regex;

// What is left to match after the current node.
typedef struct Rest {
    const Node *node;
    const char *repeated_from; // where the last pass began, if node is a loop being resumed
    const struct Rest *next;
} Rest;

static uint32_t next_random(void) {
    static uint64_t state = 9;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "regex: %s\n", message);
    exit(1);
}

static bool take(Regex *regex, char expected) {
    if (*regex->at != expected) {
        return false;
    }
    regex->at++;
    return true;
}

static Node *add_node(Regex *regex, Node node) {
    if (regex->count == MAX_NODES) {
        fail("pattern too long");
    }
    regex->nodes[regex->count] = node;
    return &regex->nodes[regex->count++];
}

static void link_states(Regex *regex, uint64_t from, uint64_t to) {
    for (int state = 0; state < regex->count; state++) {
        if ((from >> state) & 1) {
            regex->follow[state] |= to;
        }
    }
}

static int parse_letter(Regex *regex) {
    if (*regex->at < 'a' || *regex->at > 'z') {
        fail("expected a letter");
    }
    return *regex->at++ - 'a';
}

static uint32_t parse_set(Regex *regex) {
    if (take(regex, '.')) {
        return UINT32_MAX;
    }
    if (!take(regex, '[')) {
        return 1U << parse_letter(regex);
    }
    bool negated = take(regex, '^');
    uint32_t letters = 0;
    while (!take(regex, ']')) {
        int low = parse_letter(regex);
        int high = take(regex, '-') ? parse_letter(regex) : low;
        for (; low <= high; low++) {
            letters |= 1U << low;
        }
    }
    return negated ? ~letters : letters;
}

static const Node *parse_choice(Regex *regex);

static const Node *parse_atom(Regex *regex) {
    if (take(regex, '(')) {
        const Node *group = parse_choice(regex);
        if (!take(regex, ')')) {
            fail("unclosed group");
        }
        return group;
    }
    Node *node = add_node(regex, (Node){.kind = SET, .letters = parse_set(regex)});
    node->first = node->last = UINT64_C(1) << (node - regex->nodes);
    for (int letter = 0; letter < LETTERS; letter++) {
        if ((node->letters >> letter) & 1) {
            regex->accepts[letter] |= node->first;
        }
    }
    return node;
}

static const Node *parse_factor(Regex *regex) {
    const Node *a = parse_atom(regex);
    bool star = take(regex, '*');
    if (star || take(regex, '+')) {
        link_states(regex, a->last, a->first);
        a = add_node(regex, (Node){REPEAT, 0, a, NULL, a->nullable, a->first, a->last});
    }
    if (star || take(regex, '?')) {
        a = add_node(regex, (Node){OPTIONAL, 0, a, NULL, true, a->first, a->last});
    }
    return a;
}

static const Node *parse_sequence(Regex *regex) {
    const Node *a = parse_factor(regex);
    while (*regex->at != '\0' && *regex->at != '|' && *regex->at != ')') {
        const Node *b = parse_factor(regex);
        uint64_t first = a->first | (a->nullable ? b->first : 0);
        uint64_t last = b->last | (b->nullable ? a->last : 0);
        link_states(regex, a->last, b->first);
        a = add_node(regex, (Node){SEQUENCE, 0, a, b, a->nullable && b->nullable, first, last});
    }
    return a;
}

static const Node *parse_choice(Regex *regex) {
    const Node *a = parse_sequence(regex);
    while (take(regex, '|')) {
        const Node *b = parse_sequence(regex);
        bool nullable = a->nullable || b->nullable;
        a = add_node(regex,
                     (Node){CHOICE, 0, a, b, nullable, a->first | b->first, a->last | b->last});
    }
    return a;
}

static bool simulate(const Regex *regex, const Node *root, const char *text) {
    uint64_t candidates = root->first;
    bool matched = root->nullable;
    for (; *text; text++) {
        uint64_t active = candidates & regex->accepts[*text - 'a'];
        matched = (active & root->last) != 0;
        candidates = 0;
        for (; active != 0; active &= active - 1) {
            candidates |= regex->follow[__builtin_ctzll(active)];
        }
    }
    return matched;
}

static bool backtrack(const Node *node, const char *text, const Rest *rest);

static bool resume(const char *text, const Rest *rest) {
    if (!rest) {
        return *text == '\0';
    }
    // A loop goes round again only if its last pass consumed something.
    if (text != rest->repeated_from && backtrack(rest->node, text, rest->next)) {
        return true;
    }
    return rest->repeated_from && resume(text, rest->next);
}

static bool backtrack(const Node *node, const char *text, const Rest *rest) {
    switch (node->kind) {
    case SET:
        return *text >= 'a' && *text <= 'z' && ((node->letters >> (*text - 'a')) & 1) &&
               resume(text + 1, rest);
    case SEQUENCE:
        return backtrack(node->left, text, &(Rest){node->right, NULL, rest});
    case CHOICE:
        return backtrack(node->left, text, rest) || backtrack(node->right, text, rest);
    case OPTIONAL:
        return backtrack(node->left, text, rest) || resume(text, rest);
    case REPEAT:
        return backtrack(node->left, text, &(Rest){node, text, rest});
    }
    return false;
}

int main(void) {
    static const char *const patterns[] = {
        ".*ab+c.*", "(a|b|cd?)*d", "[a-c]+(d[^a]*)?", ".*(abc|bcd|cab).*a.?", "((a|b)(c|d)|[ac]*)+",
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        Regex regex = {.at = patterns[i]};
        const Node *root = parse_choice(&regex);
        if (*regex.at != '\0') {
            fail("unopened group");
        }
        uint32_t matches = 0, digest = 0;
        for (uint32_t n = 0; n < STRINGS; n++) {
            char text[MAX_LENGTH + 1] = {0};
            for (uint32_t length = next_random() % (MAX_LENGTH + 1); length > 0; length--) {
                text[length - 1] = (char)('a' + next_random() % 4);
            }
            bool matched = simulate(&regex, root, text);
            if (matched != backtrack(root, text, NULL)) {
                fail("the matchers disagree");
            }
            matches += matched;
            digest = digest * 31 + matched;
        }
        printf("%s: %u matches, digest %08x\n", patterns[i], matches, digest);
    }
    return 0;
}
