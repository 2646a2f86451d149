#include "worker/run/access.h"

#include "common/os/file.h"
#include "worker/run/linker.h"

#include <glob.h>

// Of /proc, Landlock closes what needs the right to trace a process: its memory, environment,
// descriptors and folders. Sanitizers need the rest. Clang picks link flags by the distribution.
static const char *const SYSTEM_PATTERNS[] = {
    "{,/usr,/usr/local}/{bin,sbin,lib*,*-linux-*}",
    "/usr/{share,include}",
    "/{nix/store,gnu/store,opt/rh}",
    "/etc/{ld.so.*,localtime,locale.alias,python3*,clang}",
    "/etc/{os-release,lsb-release,redhat-release,debian_version}",
    "/dev/{random,urandom}",
    "/proc",
    "/sys/{devices/system/cpu,kernel/mm/transparent_hugepage}",
};

static bool is_within(const char *path, const char *folder) {
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

static bool holds_home(const char *folder) {
    const char *named = getenv("HOME");
    char *home = named ? realpath(named, NULL) : NULL;
    bool holds = home && is_within(home, folder);
    free(home);
    return holds;
}

// Only a path that was `chosen` for this purpose may hold the home folder.
static void add_path(argv_t *paths, const char *path, bool chosen) {
    char *real = realpath(path, NULL);
    if (real && (chosen || !holds_home(real))) {
        argv_add(paths, "%s", real);
    }
    free(real);
}

static void add_matches(argv_t *paths, const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        add_path(paths, found.gl_pathv[i], true);
    }
    globfree(&found);
}

// In a search path, "." and the like would mean the folder that the worker was started in.
static void add_list(argv_t *paths, const char *list, const char *separator, bool chosen) {
    SCOPED_TEXT copy = text_copy(slice_of(list ? list : ""));
    for (char *rest = copy; rest;) {
        const char *path = strsep(&rest, separator);
        if (chosen || path[0] == '/') {
            add_path(paths, path, chosen);
        }
    }
}

static void add_loader_folders(argv_t *paths) {
    SCOPED_ARGV files = {0};
    add_matches(&files, "/etc/ld.so.conf{,.d/*.conf}");
    for (size_t i = 0; i < files.count; i++) {
        SCOPED_BUFFER text = {0};
        file_read(files.words[i], MIB, &text, NULL);
        add_list(paths, buffer_slice(&text).data, "\n", false);
    }
}

// For PREFIX/bin/TOOL, also the prefix's programs, libraries and system root. The prefix itself
// may be ~/.local, and ~/bin is the user's own.
static void add_toolchain(argv_t *paths, const char *tool) {
    add_path(paths, tool, false);
    SCOPED_TEXT bin = file_folder_of(tool);
    char *prefix = file_folder_of(bin);
    char *real = strcmp(basename(bin), "bin") == 0 ? realpath(prefix, NULL) : NULL;
    if (real) {
        SCOPED_BUFFER pattern = {0};
        for (const char *at = real; *at; at++) {
            buffer_append(&pattern, (char[]){'\\', *at}, 2);
        }
        buffer_append_text(&pattern, "/{lib,lib32,lib64,libexec,*-linux-gnu,*-linux-musl}");
        add_matches(paths, buffer_slice(&pattern).data);
    }
    if (real && !holds_home(real)) {
        add_path(paths, bin, false);
    }
    free(real);
    free(prefix);
}

access_t access_list(void) {
    access_t access = {0};
    for (size_t i = 0; i < COUNT_OF(SYSTEM_PATTERNS); i++) {
        add_matches(&access.readable, SYSTEM_PATTERNS[i]);
    }
    add_loader_folders(&access.readable);
    add_toolchain(&access.readable, OPTFLEET_LLVM_BINDIR "/clang");
    char *linker = NULL;
    if (linker_find(&linker, NULL) == OPTFLEET_OK) {
        char *real = realpath(linker, NULL);
        add_toolchain(&access.readable, linker);
        add_toolchain(&access.readable, real ? real : linker);
        free(real);
    }
    free(linker);
    add_list(&access.readable, getenv("LD_LIBRARY_PATH"), ":", false);
    add_list(&access.readable, getenv("LIBRARY_PATH"), ":", false);
    add_list(&access.readable, getenv("OPTFLEET_ALLOW_READ"), ":", true);
    add_matches(&access.writable, "/dev/{null,zero,full}");
    add_list(&access.writable, getenv("OPTFLEET_ALLOW_WRITE"), ":", true);
    return access;
}

void access_release(access_t *access) {
    argv_release(&access->readable);
    argv_release(&access->writable);
}

bool access_reaches_into(const access_t *access, const char *folder) {
    const argv_t *lists[] = {&access->readable, &access->writable};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            if (is_within(lists[list]->words[i], folder)) {
                return true;
            }
        }
    }
    return false;
}
