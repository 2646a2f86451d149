#include "client/source/locate.h"

#include "client/dataset/member.h"
#include "client/program/command.h"
#include "client/util/path.h"

static status_t locate_file(const char *path, plan_t *plan, err_t *err) {
    const char *mark = path_exists(path) ? NULL : strstr(path, ".json#");
    argv_add(&plan->files_read, "%.*s",
             (int)(mark ? strchr(mark, '#') - path : (ptrdiff_t)strlen(path)), path);
    if (!mark) {
        return text_ends_with(path, ".json") ? command_plan_database(path, NULL, plan, err)
                                             : plan_add_file(plan, path, (slice_t){0}, err);
    }
    const char *database = plan->files_read.words[plan->files_read.count - 1];
    return command_plan_database(database, strchr(mark, '#') + 1, plan, err);
}

status_t locate_program(const char *name, plan_t *plan, err_t *err) {
    const char *uri = catalog_skip_scheme(name);
    const char *file = path_after(name, "file://");
    file = file ? file : path_after(name, "benchmark://file-v0");
    if (file || (uri == name && path_exists(name) && !path_is_folder(name))) {
        return locate_file(file ? file : name, plan, err);
    }
    if (path_after(uri, COMMAND_DATASET)) {
        return command_plan(uri + strlen(COMMAND_DATASET), plan, err);
    }
    size_t size = strcspn(uri, "/");
    const entry_t *entry = catalog_find((slice_t){uri, size});
    if (entry && uri[size] && uri[size + 1]) {
        size_t first = plan->count;
        status_t status = member_plan(entry, uri + size + 1, plan, err);
        while (first < plan->count) {
            plan->units[first++].in_dataset = true;
        }
        return status;
    }
    if (entry) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "%s is a dataset; name one of its programs, which 'optfleet datasets "
                       "programs %s' lists",
                       entry->name, entry->name);
    }
    if (strstr(name, "://")) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "no dataset holds '%.200s'; give a path, or a URI such as builtin-v0/sort "
                       "('optfleet datasets' lists the datasets)",
                       name);
    }
    return locate_file(name, plan, err);
}
