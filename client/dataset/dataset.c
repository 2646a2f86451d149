#include "client/dataset/install.h"
#include "client/dataset/member.h"
#include "client/dataset/store.h"
#include "client/dataset/walk.h"
#include "client/program/command.h"
#include "client/util/path.h"
#include "client/util/sized.h"
#include "common/base/random.h"

#include <inttypes.h>

struct optfleet_dataset {
    const entry_t *entry; // null for the user's own
    char *path;           // of the user's own
    char *folder;
    optfleet_dataset_info_t info;
    argv_t programs;
    bool listed;
    char generated[64];
};

const char *optfleet_dataset_name(size_t index) {
    return catalog_at(index) ? catalog_at(index)->name : NULL;
}

static status_t refuse_name(const char *name, err_t *err) {
    return err_set(err, OPTFLEET_NOT_FOUND,
                   "there is no dataset '%.300s'; give a name that 'optfleet datasets' lists, a "
                   "folder, or a compile_commands.json",
                   name);
}

status_t optfleet_dataset_open(const char *name, optfleet_dataset_t **dataset, err_t *error) {
    slice_t bare = slice_of(catalog_skip_scheme(name));
    while (bare.size > 1 && bare.data[bare.size - 1] == '/') {
        bare.size--;
    }
    const entry_t *entry = catalog_find(bare);
    *dataset = NULL;
    if (!entry && !path_is_folder(name) && !(text_ends_with(name, ".json") && path_exists(name))) {
        return refuse_name(name, error);
    }
    *dataset = memory_new(1, sizeof **dataset);
    (*dataset)->entry = entry;
    (*dataset)->path = entry ? NULL : text_copy(bare);
    return OPTFLEET_OK;
}

void optfleet_dataset_destroy(optfleet_dataset_t **dataset) {
    if (*dataset) {
        argv_release(&(*dataset)->programs);
        free((*dataset)->path);
        free((*dataset)->folder);
        free(*dataset);
        *dataset = NULL;
    }
}

static bool is_generator(const optfleet_dataset_t *dataset) {
    return dataset->entry && dataset->entry->origin == ORIGIN_GENERATOR;
}

static uint64_t count_of(const optfleet_dataset_t *dataset) {
    bool counted = !dataset->entry || (dataset->listed && !is_generator(dataset));
    return counted ? dataset->programs.count : dataset->entry->count;
}

static optfleet_dataset_info_t describe_own(const optfleet_dataset_t *dataset) {
    bool folder = path_is_folder(dataset->path);
    return (optfleet_dataset_info_t){
        .name = dataset->path,
        .kind = folder ? "folder" : "compile_commands",
        .description = folder ? "The programs in a folder" : "The translation units of a build",
        .license = "unknown",
        .folder = folder ? dataset->path : NULL,
        .installed = true,
    };
}

const optfleet_dataset_info_t *optfleet_dataset_info(optfleet_dataset_t *dataset) {
    static const char *const KINDS[] = {
        [ORIGIN_BUNDLED] = "bundled", [ORIGIN_GENERATOR] = "generator",
        [ORIGIN_DEBIAN] = "built",    [ORIGIN_PUBLISHED] = "published",
        [ORIGIN_INST2VEC] = "data",
    };
    const entry_t *entry = dataset->entry;
    optfleet_dataset_info_t *info = &dataset->info;
    if (entry) {
        *info = (optfleet_dataset_info_t){
            entry->name,
            entry->origin == ORIGIN_PUBLISHED && !entry->suffix ? "data" : KINDS[entry->origin],
            entry->description,
            entry->license,
            .runnable = entry->runnable,
            .deprecated = entry->deprecated};
        free(dataset->folder);
        info->folder = dataset->folder = store_find(entry, &info->borrowed);
        info->installed = info->folder || is_generator(dataset);
        if (entry->origin == ORIGIN_BUNDLED) {
            (void)optfleet_dataset_list(dataset, NULL, &info->count, NULL);
        }
    } else {
        *info = describe_own(dataset);
    }
    info->count = count_of(dataset);
    return info;
}

status_t optfleet_dataset_install(optfleet_dataset_t *dataset,
                                  const optfleet_install_options_t *options, err_t *error) {
    optfleet_install_options_t own;
    TRY(sized_copy(&own, sizeof own, options, error));
    return dataset->entry ? install_dataset(dataset->entry, &own, error) : OPTFLEET_OK;
}

status_t optfleet_dataset_remove(optfleet_dataset_t *dataset,
                                 const optfleet_install_options_t *options, err_t *error) {
    optfleet_install_options_t own;
    TRY(sized_copy(&own, sizeof own, options, error));
    if (!dataset->entry) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT,
                       "%s is your own; optfleet removes only what it installed", dataset->path);
    }
    argv_release(&dataset->programs);
    dataset->listed = false;
    return install_undo(dataset->entry, &own, error);
}

static status_t find_programs(optfleet_dataset_t *dataset,
                              const optfleet_install_options_t *options, err_t *err) {
    interrupt_t interrupt = {options->interrupt, options->interrupt_context};
    if (!dataset->entry) {
        TRY(path_is_folder(dataset->path)
                ? walk_programs(dataset->path, interrupt, &dataset->programs, err)
                : command_list_database(dataset->path, &dataset->programs, err));
        walk_sort(&dataset->programs);
        return OPTFLEET_OK;
    }
    if (!dataset->entry->suffix) {
        return OPTFLEET_OK;
    }
    char *folder = NULL;
    TRY(install_for_use(dataset->entry, options, &folder, err));
    status_t status = member_list(dataset->entry, folder, interrupt, &dataset->programs, err);
    free(folder);
    return status;
}

status_t optfleet_dataset_list(optfleet_dataset_t *dataset,
                               const optfleet_install_options_t *options, uint64_t *count,
                               err_t *error) {
    optfleet_install_options_t own;
    *count = 0;
    TRY(sized_copy(&own, sizeof own, options, error));
    if (!dataset->listed) {
        argv_release(&dataset->programs);
        TRY(find_programs(dataset, &own, error));
        dataset->listed = true;
    }
    *count = count_of(dataset);
    return OPTFLEET_OK;
}

const char *optfleet_dataset_program(optfleet_dataset_t *dataset, uint64_t index) {
    if (!dataset->listed || index >= count_of(dataset)) {
        return NULL;
    }
    if (!is_generator(dataset)) {
        return dataset->programs.words[index];
    }
    text_print(dataset->generated, sizeof dataset->generated, "generator://%s/%" PRIu64,
               dataset->entry->name, index);
    return dataset->generated;
}

// A Feistel network permutes numbers of an even count of bits. Applying it again until the result
// is in range permutes the range.
uint64_t optfleet_dataset_shuffle(uint64_t count, uint64_t seed, uint64_t position) {
    enum { ROUNDS = 8, LEAST_HALF_BITS = 3 };
    if (position >= count) {
        return count;
    }
    unsigned half = LEAST_HALF_BITS;
    while (half < 32 && (count - 1) >> (2 * half)) {
        half++;
    }
    uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        random_t keys = {seed};
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t low = position & mask;
            uint64_t mixed = random_next(&(random_t){random_next(&keys) ^ low});
            position = low << half | ((position >> half ^ mixed) & mask);
        }
    } while (position >= count);
    return position;
}

status_t optfleet_dataset_folder(const char *name, char **folder, err_t *error) {
    const entry_t *entry = catalog_find(slice_of(name));
    *folder = NULL;
    TRY(entry ? store_require(entry, folder, error) : refuse_name(name, error));
    status_t status =
        entry->origin == ORIGIN_INST2VEC ? inst2vec_verify(*folder, NULL, error) : OPTFLEET_OK;
    if (status != OPTFLEET_OK) {
        free(*folder);
        *folder = NULL;
    }
    return status;
}
