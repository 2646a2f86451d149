// The text file of recipes that `optfleet tune` writes and `optfleet cc` reads.
//
//     optfleet recipes 1
//     unit SOURCE_KEY MODULE_KEY LEVEL BYTES_BEFORE BYTES_AFTER NAME
//       the lines of client/tune/tuning.h
//
// A recipe that still awaits the project's tests starts with "untested" in place of "unit".
#ifndef CLI_TUNE_RECIPES_H
#define CLI_TUNE_RECIPES_H

#include "cli/tune/invocation.h"

#define RECIPES_VARIABLE "OPTFLEET_RECIPES"

// Set during --test: a file to which `optfleet cc` adds a line with each unit's identity.
#define RECIPES_TRACE_VARIABLE "OPTFLEET_RECIPES_TRACE"

// All zeroes is no recipe.
typedef struct {
    char source_key[SOURCE_KEY_DIGITS + 1];
    char module_key[APPLY_KEY_DIGITS + 1];
    char level[LEVEL_BYTES];
    uint64_t bytes_before;
    uint64_t bytes_after;
    bool untested;
    char *name; // for people
    char *text;
} unit_recipe_t;

typedef struct {
    unit_recipe_t *at;
    size_t count;
    size_t capacity;
} recipes_t;

// Does not look into the recipes' own lines. The caller releases `recipes` either way.
status_t recipes_read(const char *path, recipes_t *recipes, err_t *err);

// Replaces the file in one step. Sorts by name, and writes equal recipes once.
status_t recipes_write(const char *path, recipes_t *recipes, err_t *err);

// Adds a copy, unless it is no recipe.
void recipes_add(recipes_t *recipes, const unit_recipe_t *recipe);

void recipes_release(recipes_t *recipes);

// Replaces `to` by a copy of `from`, or with a null one, by no recipe.
void recipes_assign(unit_recipe_t *to, const unit_recipe_t *from);

// Whether it is for the command's source file and -O flag. Headers and other flags may differ.
bool recipes_may_fit(const unit_recipe_t *recipe, const invocation_t *invocation);

typedef struct {
    char text[SOURCE_KEY_DIGITS + LEVEL_BYTES + APPLY_KEY_DIGITS + 2];
} unit_identity_t;

// Equal for commands that take the same recipe. It starts with the source's key.
unit_identity_t recipes_identity(const invocation_t *invocation, const char *module_key);

#endif
