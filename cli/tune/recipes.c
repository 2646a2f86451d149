#include "cli/tune/recipes.h"

#include "client/util/path.h"
#include "common/os/file.h"

#include <inttypes.h>

static const char HEADING[] = "optfleet recipes 1";

void recipes_assign(unit_recipe_t *to, const unit_recipe_t *from) {
    unit_recipe_t copy = {0};
    if (from && from->text) {
        copy = *from;
        copy.name = text_copy(slice_of(from->name));
        copy.text = text_copy(slice_of(from->text));
    }
    free(to->name);
    free(to->text);
    *to = copy;
}

void recipes_add(recipes_t *recipes, const unit_recipe_t *recipe) {
    if (recipe->text) {
        recipes->at =
            memory_grow(recipes->at, &recipes->capacity, recipes->count + 1, sizeof *recipe);
        recipes->at[recipes->count] = (unit_recipe_t){0};
        recipes_assign(&recipes->at[recipes->count++], recipe);
    }
}

void recipes_release(recipes_t *recipes) {
    for (size_t i = 0; i < recipes->count; i++) {
        recipes_assign(&recipes->at[i], NULL);
    }
    free(recipes->at);
    *recipes = (recipes_t){0};
}

bool recipes_may_fit(const unit_recipe_t *recipe, const invocation_t *invocation) {
    return strcmp(recipe->source_key, invocation->source_key) == 0 &&
           strcmp(recipe->level, invocation->level) == 0;
}

unit_identity_t recipes_identity(const invocation_t *invocation, const char *module_key) {
    unit_identity_t identity;
    text_print(identity.text, sizeof identity.text, "%s %s %s", invocation->source_key,
               invocation->level, module_key);
    return identity;
}

static bool starts_unit(const char *line) {
    return path_after(line, "unit ") || path_after(line, "untested ");
}

// Adds a recipe that has no lines yet.
static bool read_unit(char *line, recipes_t *recipes) {
    const char *cells[6];
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        cells[i] = strsep(&line, " ");
    }
    if (!line || strlen(cells[1]) != SOURCE_KEY_DIGITS || strlen(cells[2]) != APPLY_KEY_DIGITS) {
        return false;
    }
    unit_recipe_t recipe = {.bytes_before = strtoull(cells[4], NULL, 10),
                            .bytes_after = strtoull(cells[5], NULL, 10),
                            .untested = strcmp(cells[0], "untested") == 0,
                            .name = line,
                            .text = ""};
    text_print(recipe.source_key, sizeof recipe.source_key, "%s", cells[1]);
    text_print(recipe.module_key, sizeof recipe.module_key, "%s", cells[2]);
    text_print(recipe.level, sizeof recipe.level, "%s", cells[3]);
    recipes_add(recipes, &recipe);
    return true;
}

static bool read_line(char *line, recipes_t *recipes) {
    if (starts_unit(line)) {
        return read_unit(line, recipes);
    }
    const char *word = line + strspn(line, " \t");
    if (!*word || *word == '#') {
        return true;
    }
    if (word == line || recipes->count == 0) {
        return false;
    }
    char **text = &recipes->at[recipes->count - 1].text;
    char *longer = text_format("%s  %s\n", *text, word);
    free(*text);
    *text = longer;
    return true;
}

static char *take_line(char **rest) {
    char *line = strsep(rest, "\n");
    line[strcspn(line, "\r")] = '\0';
    return line;
}

static status_t read_lines(const char *path, buffer_t *text, recipes_t *recipes, err_t *err) {
    char *rest = (char *)slice_skip_bom(buffer_slice(text)).data;
    if (strlen(text->data) < text->size || strcmp(take_line(&rest), HEADING) != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s does not start with '%s', or is not UTF-8; name a file from 'optfleet "
                       "tune'",
                       path, HEADING);
    }
    for (size_t number = 2; rest; number++) {
        char *line = take_line(&rest);
        if (!read_line(line, recipes)) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s:%zu: %s", path, number,
                           strspn(line, "<=>|") >= 7
                               ? "this is a merge conflict; keep either side"
                               : "this line is damaged; restore the file, or delete that unit");
        }
    }
    return OPTFLEET_OK;
}

status_t recipes_read(const char *path, recipes_t *recipes, err_t *err) {
    SCOPED_BUFFER text = {0};
    TRY(file_read(path, 1024 * MIB, &text, err));
    if (text.size > 0) {
        TRY(read_lines(path, &text, recipes, err));
    }
    return OPTFLEET_OK;
}

static int by_name(const void *one, const void *other) {
    const unit_recipe_t *a = one;
    const unit_recipe_t *b = other;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->source_key, b->source_key);
    order = order ? order : strcmp(a->module_key, b->module_key);
    order = order ? order : strcmp(a->level, b->level);
    return order ? order : a->untested - b->untested;
}

status_t recipes_write(const char *path, recipes_t *recipes, err_t *err) {
    if (recipes->count > 0) {
        qsort(recipes->at, recipes->count, sizeof *recipes->at, by_name);
    }
    SCOPED_BUFFER text = {0};
    buffer_print(&text, "%s\n", HEADING);
    for (const unit_recipe_t *at = recipes->at; at != recipes->at + recipes->count; at++) {
        SCOPED_TEXT unit =
            text_format("%s %s %s %s %" PRIu64 " %" PRIu64 " %s\n%s",
                        at->untested ? "untested" : "unit", at->source_key, at->module_key,
                        at->level, at->bytes_before, at->bytes_after, at->name, at->text);
        buffer_append_text(&text, at > recipes->at && by_name(at - 1, at) == 0 ? "" : unit);
    }
    return file_write(path, buffer_slice(&text), err);
}
