#include "client/util/path.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(const char *folder, const char *path) {
    if (!folder || strcmp(folder, ".") == 0 || path[0] == '/') {
        return text_copy(slice_of(path));
    }
    return text_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", path);
}

char *path_absolute(const char *path) {
    SCOPED_TEXT current = getcwd(NULL, 0);
    return path_join(current, path);
}

const char *path_last(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_inside(const char *path) {
    while (true) {
        slice_t part = {path, strcspn(path, "/")};
        if (part.size == 0 || slice_is(part, ".") || slice_is(part, "..")) {
            return false;
        }
        if (!path[part.size]) {
            return true;
        }
        path += part.size + 1;
    }
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

const char *path_after(const char *text, const char *prefix) {
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}
