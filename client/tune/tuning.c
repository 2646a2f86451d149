#include "client/tune/tuning.h"

#include "common/base/memory.h"

void tuning_release(tuning_t *tuning) {
    argv_release(&tuning->inlined);
    argv_release(&tuning->kept);
    for (size_t i = 0; i < tuning->function_count; i++) {
        free(tuning->functions[i].function);
    }
    free(tuning->functions);
    *tuning = (tuning_t){0};
}

function_steps_t *tuning_add_function(tuning_t *tuning, slice_t name) {
    tuning->functions = memory_grow(tuning->functions, &tuning->function_capacity,
                                    tuning->function_count + 1, sizeof(function_steps_t));
    tuning->functions[tuning->function_count] = (function_steps_t){text_copy(name)};
    return &tuning->functions[tuning->function_count++];
}

static void add_word(buffer_t *text, const char *lead, const char *word) {
    buffer_print(text, "%s%s", lead, word);
}

// A line for each caller, so that a change to one function changes few lines.
static void write_sites(buffer_t *text, const char *lead, const argv_t *sites) {
    for (size_t i = 0; i < sites->count; i++) {
        const char *site = sites->words[i];
        bool same = i > 0 && strncmp(site, sites->words[i - 1], strcspn(site, "#") + 1) == 0;
        add_word(text, same ? " " : lead, site);
    }
}

void tuning_write(const tuning_t *tuning, buffer_t *text) {
    add_word(text, "  base ", BASE_CHOICES[tuning->base].name);
    buffer_print(text, "%s%s%s", tuning->merge || tuning->similar ? "\n  merge" : "",
                 tuning->similar ? " similar" : "", tuning->codegen ? "\n  codegen" : "");
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT; i++) {
        if (tuning->codegen >> i & 1) {
            add_word(text, " ", CODEGEN_CHOICES[i].name);
        }
    }
    write_sites(text, "\n  inline ", &tuning->inlined);
    write_sites(text, "\n  keep ", &tuning->kept);
    for (size_t i = 0; i < tuning->function_count; i++) {
        const function_steps_t *function = &tuning->functions[i];
        if (function->count > 0) {
            add_word(text, "\n  function ", function->function);
        }
        for (size_t k = 0; k < function->count; k++) {
            add_word(text, " ", FUNCTION_CHOICES[function->steps[k]].name);
        }
    }
    buffer_append_text(text, "\n");
}

// Returns `count` if there is none of that name.
static size_t find_choice(const choice_t *choices, size_t count, const char *name) {
    size_t index = 0;
    while (index < count && strcmp(choices[index].name, name) != 0) {
        index++;
    }
    return index;
}

// A name goes into a pipeline, so it must not hold that syntax.
static bool is_name(const char *word) {
    return !word[strcspn(word, ",;()<>?")];
}

// `position` counts the words after the line's `key`.
static bool read_word(tuning_t *tuning, const char *key, size_t position, const char *word) {
    if (strcmp(key, "base") == 0) {
        tuning->base = find_choice(BASE_CHOICES, BASE_COUNT, word);
        return tuning->base < BASE_COUNT;
    }
    if (strcmp(key, "merge") == 0) {
        tuning->similar = strcmp(word, "similar") == 0;
        return tuning->similar;
    }
    if (strcmp(key, "inline") == 0 || strcmp(key, "keep") == 0) {
        argv_add(key[0] == 'i' ? &tuning->inlined : &tuning->kept, "%s", word);
        return is_name(word);
    }
    if (strcmp(key, "function") == 0 && position == 0) {
        tuning_add_function(tuning, slice_of(word));
        return is_name(word);
    }
    if (strcmp(key, "function") == 0 && position <= TUNING_MOST_STEPS) {
        function_steps_t *function = &tuning->functions[tuning->function_count - 1];
        size_t step = find_choice(FUNCTION_CHOICES, FUNCTION_CHOICE_COUNT, word);
        function->steps[function->count++] = (uint8_t)step;
        return step < FUNCTION_CHOICE_COUNT;
    }
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT && strcmp(key, "codegen") == 0; i++) {
        if (strcmp(word, CODEGEN_CHOICES[i].name) == 0) {
            tuning->codegen |= 1U << i;
            return true;
        }
    }
    return false;
}

static status_t read_line(char *line, tuning_t *tuning, err_t *err) {
    static const char BLANKS[] = " \t\r";
    char *rest = NULL;
    const char *key = strtok_r(line, BLANKS, &rest);
    if (!key || key[0] == '#') {
        return OPTFLEET_OK;
    }
    size_t position = 0;
    const char *word = NULL;
    while ((word = strtok_r(NULL, BLANKS, &rest)) && read_word(tuning, key, position, word)) {
        position++;
    }
    tuning->merge = tuning->merge || strcmp(key, "merge") == 0;
    if (word || (position == 0 && strcmp(key, "merge") != 0)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "this release does not know '%.40s%s%.80s'", key,
                       word ? " " : "", word ? word : "");
    }
    return OPTFLEET_OK;
}

status_t tuning_read(slice_t text, tuning_t *tuning, err_t *err) {
    SCOPED_TEXT copy = text_copy(text);
    status_t status = OPTFLEET_OK;
    for (char *rest = copy; rest && status == OPTFLEET_OK;) {
        status = read_line(strsep(&rest, "\n"), tuning, err);
    }
    if (status != OPTFLEET_OK) {
        tuning_release(tuning);
    }
    return status;
}

risk_t tuning_risk(const tuning_t *tuning) {
    bool unproven = tuning->similar;
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT; i++) {
        unproven = unproven || ((tuning->codegen >> i & 1) && CODEGEN_CHOICES[i].unproven);
    }
    for (size_t i = 0; i < tuning->function_count; i++) {
        for (size_t k = 0; k < tuning->functions[i].count && !unproven; k++) {
            const char *passes = FUNCTION_CHOICES[tuning->functions[i].steps[k]].passes;
            unproven = risk_of(slice_of(passes), NULL) != RISK_NONE;
        }
    }
    return unproven ? RISK_UNPROVEN : RISK_NONE;
}

static void end_action(buffer_t *action, argv_t *actions) {
    if (action->size > 0) {
        argv_add(actions, "%s", action->data);
    }
    buffer_release(action);
}

// Adds PASS<NAME;...>(INSIDE) to `action`, and begins a new action when that has grown long.
static void add_pass(buffer_t *action, argv_t *actions, const char *pass, const argv_t *names,
                     const char *inside) {
    for (size_t next = 0; next < names->count;) {
        add_word(action, action->size ? "," : "", pass);
        for (const char *lead = "<"; next < names->count; lead = ";") {
            add_word(action, lead, names->words[next++]);
            if (action->size > TUNING_ACTION_BYTES) {
                break;
            }
        }
        add_word(action, inside ? ">(" : ">", inside ? inside : "");
        buffer_append_text(action, inside ? ")" : "");
        if (action->size > TUNING_ACTION_BYTES) {
            end_action(action, actions);
        }
    }
}

void tuning_add_base(const tuning_t *tuning, argv_t *actions) {
    argv_add(actions, "%s", CHOICE_PROLOGUE);
    buffer_t action = {0};
    add_pass(&action, actions, "keep-calls", &tuning->kept, NULL);
    add_pass(&action, actions, "inline-calls", &tuning->inlined, NULL);
    add_word(&action, action.size ? "," : "", BASE_CHOICES[tuning->base].passes);
    end_action(&action, actions);
}

// One action takes every function's first step, the next one their second, and so on.
void tuning_add_steps(const tuning_t *tuning, argv_t *actions) {
    for (size_t depth = 0; depth < TUNING_MOST_STEPS; depth++) {
        argv_t names[FUNCTION_CHOICE_COUNT] = {0};
        for (size_t i = 0; i < tuning->function_count; i++) {
            const function_steps_t *function = &tuning->functions[i];
            if (depth < function->count) {
                argv_add(&names[function->steps[depth]], "%s?", function->function);
            }
        }
        buffer_t action = {0};
        for (size_t i = 0; i < FUNCTION_CHOICE_COUNT; i++) {
            add_pass(&action, actions, "only", &names[i], FUNCTION_CHOICES[i].passes);
            argv_release(&names[i]);
        }
        end_action(&action, actions);
    }
}

void tuning_add_ending(const tuning_t *tuning, argv_t *actions) {
    argv_add(actions, "%s%sglobaldce,constmerge,rel-lookup-table-converter",
             tuning->similar ? "global-merge-func," : "",
             tuning->merge || tuning->similar ? "safe-mergefunc," : "");
}

void tuning_add_flags(uint32_t codegen, argv_t *flags) {
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT; i++) {
        for (const char *at = CODEGEN_CHOICES[i].flags; (codegen >> i & 1) && *at;) {
            size_t size = strcspn(at, " ");
            argv_add(flags, "-mllvm");
            argv_add(flags, "%.*s", (int)size, at);
            at += size + (at[size] != '\0');
        }
    }
}
