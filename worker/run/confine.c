#include "worker/run/confine.h"

#include "common/os/file.h"
#include "worker/run/exec_request.h"
#include "worker/run/syscalls.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel may be newer than its headers here, so what came after version 1 is spelled out.
enum {
    FIRST_RIGHTS = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
    REFER = 1 << 13,
    REFER_VERSION = 2,
    TRUNCATE = 1 << 14,
    TRUNCATE_VERSION = 3,
    SCOPE_SIGNAL = 1 << 1,
    SCOPE_VERSION = 6,
    READING =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    OF_A_FILE = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE,
};

static long landlock_version(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool confine_is_possible(void) {
    return landlock_version() >= 1 && syscalls_can_filter();
}

static bool bind_mount(const char *from, const char *to) {
    return mount(from, to, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool set_read_only(const char *path, bool read_only) {
    enum { RECURSIVE = 0x8000, READ_ONLY = 1 }; // glibc has these only since 2.36
    struct {
        uint64_t set, clear, propagation, user_namespace;
    } change = {read_only ? READ_ONLY : 0, read_only ? 0 : READ_ONLY};
    return syscall(SYS_mount_setattr, AT_FDCWD, path, read_only ? RECURSIVE : 0, &change,
                   sizeof change) == 0;
}

static bool keep_writable(const char *path) {
    return bind_mount(path, path) && set_read_only(path, false);
}

const char *confine_mounts(const access_t *access, const char *scratch, const char *run_folder) {
    if (!set_read_only("/", true) || !keep_writable(scratch) || chdir(scratch) != 0) {
        return NULL;
    }
    for (size_t i = 0; i < access->writable.count; i++) {
        const char *path = access->writable.words[i];
        struct stat file;
        if (stat(path, &file) == 0 && !S_ISCHR(file.st_mode) && !keep_writable(path)) {
            return NULL;
        }
    }
    // tmpfile() and shm_open() ignore $TMPDIR. Either folder may hide the scratch folder's path.
    static const char *const SHARED[] = {"/dev/shm", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(SHARED); i++) {
        if (!access_reaches_into(access, SHARED[i]) && bind_mount(WARDEN_RUN_FOLDER, SHARED[i])) {
            run_folder = SHARED[i];
        }
    }
    return run_folder;
}

// A rule that cannot be added only leaves its path closed.
static void allow(int ruleset, const char *path, uint64_t rights) {
    int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat file;
    if (fd >= 0 && fstat(fd, &file) == 0) {
        struct landlock_path_beneath_attr rule = {
            S_ISDIR(file.st_mode) ? rights : rights & OF_A_FILE, fd};
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    file_close(fd);
}

int confine_prepare(const access_t *access) {
    long version = landlock_version();
    struct {
        uint64_t files, network, scopes;
    } handled = {
        .files = (uint64_t)FIRST_RIGHTS | (version >= REFER_VERSION ? REFER : 0) |
                 (version >= TRUNCATE_VERSION ? TRUNCATE : 0),
        .scopes = version >= SCOPE_VERSION ? SCOPE_SIGNAL : 0,
    };
    if (!syscalls_filter(version < TRUNCATE_VERSION)) {
        return -1;
    }
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    for (size_t i = 0; i < access->readable.count; i++) {
        allow(ruleset, access->readable.words[i], READING);
    }
    for (size_t i = 0; i < access->writable.count; i++) {
        allow(ruleset, access->writable.words[i], handled.files);
    }
    allow(ruleset, WARDEN_RUN_FOLDER, handled.files);
    return ruleset;
}

bool confine_enter(int ruleset) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 &&
           syscall(SYS_capset, &header, none) == 0;
}
