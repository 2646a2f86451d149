#include "broker/disk/cache_files.h"

#include "common/os/clock.h"
#include "common/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <lmdb.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// No other file in the folder is ever touched. The number has 8 digits.
#define NAME_PREFIX "optfleet-cache-"
#define NAME_PATTERN NAME_PREFIX "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9].mdb"

enum {
    FILE_COUNT = 4,
    LAST_NUMBER = 99999999,
    RESCAN_MS = 100,  // how soon another process's new file is noticed
    RETRY_MS = 5000,  // after a failed write
    PUT_BYTES = 8192, // about what a put adds to a transaction, beside its value
    TRANSACTION_MB = 16,
};

typedef struct {
    uint64_t number;
    ino_t inode;
    uint64_t bytes;
    MDB_env *env; // null if it cannot be opened
    bool writable;
    MDB_txn *reading; // while the lock is held
    MDB_dbi table;
} cache_file_t;

struct cache_files {
    const char *folder;
    size_t share_bytes; // of one file
    int lock;           // the folder
    bool locked;
    bool distrusted; // the files hold what should be gone, and cannot be changed
    int64_t rescan_ms;
    int64_t retry_ms;
    uint64_t last_number;
    cache_file_t at[FILE_COUNT]; // the newest first
    size_t count;
    disk_status_t status;
    err_t problem;
};

status_t cache_files_prepare(const char *folder, err_t *err) {
    char *path = text_copy(slice_of(folder));
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/'; size--) {
        path[size - 1] = '\0';
    }
    status_t status = file_make_parents(path, err);
    int failure = status != OPTFLEET_OK || mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : errno;
    free(path);
    TRY(status);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat about;
    bool usable = fd >= 0 && fstat(fd, &about) == 0;
    failure = failure ? failure : errno;
    file_close(fd);
    if (!usable) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "cannot keep the cache in '%s': %s; name a folder that you can write",
                       folder, strerror(failure));
    }
    if (about.st_mode & S_IWOTH) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "any user could put false results in '%s'; name a new folder in it for the "
                       "cache, or use 'chmod o-w'",
                       folder);
    }
    return OPTFLEET_OK;
}

static char *path_of(const cache_files_t *files, uint64_t number) {
    return text_format("%s/" NAME_PREFIX "%08" PRIu64 ".mdb", files->folder, number);
}

static bool remove_file(const cache_files_t *files, uint64_t number) {
    SCOPED_TEXT path = path_of(files, number);
    return unlink(path) == 0 || errno == ENOENT;
}

static void close_file(cache_file_t *file) {
    mdb_txn_abort(file->reading);
    mdb_env_close(file->env);
    file->reading = NULL;
    file->env = NULL;
}

// LMDB's own codes are negative, and those of the system positive.
static bool is_damage(int code) {
    return code < 0 && code != MDB_NOTFOUND && code != MDB_MAP_FULL;
}

static void drop_damaged(cache_files_t *files, cache_file_t *file) {
    close_file(file);
    files->status.damaged++;
    if (remove_file(files, file->number)) {
        *file = (cache_file_t){.number = file->number};
    }
}

// Commits are not synced. They outlive the process all the same, and if the host goes down, the
// checksums find what that has broken.
static int open_env(const cache_files_t *files, cache_file_t *file, unsigned flags) {
    SCOPED_TEXT path = path_of(files, file->number);
    int code = mdb_env_create(&file->env);
    code = code ? code : mdb_env_set_mapsize(file->env, files->share_bytes);
    code =
        code ? code
             : mdb_env_open(file->env, path, flags | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0600);
    if (code) {
        close_file(file);
    }
    return code;
}

// Takes the file over from `known`, if it is there.
static void open_file(cache_files_t *files, cache_file_t *file, cache_file_t known[FILE_COUNT]) {
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (known[i].number == file->number && known[i].inode == file->inode) {
            file->env = known[i].env;
            file->writable = known[i].writable;
            known[i].env = NULL;
            return;
        }
    }
    int code = open_env(files, file, 0);
    file->writable = code == 0;
    if (is_damage(code > 0 ? open_env(files, file, MDB_RDONLY) : code)) {
        drop_damaged(files, file);
    }
}

static int is_ours(const struct dirent *entry) {
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

typedef enum { KEEP_ALL, KEEP_WITHIN_LIMIT, KEEP_NONE } keep_t;

// Opens the newest files that are in the folder now. The newest counts as full toward the limit.
static void scan(cache_files_t *files, keep_t keep) {
    cache_file_t known[FILE_COUNT];
    memcpy(known, files->at, sizeof known);
    memset(files->at, 0, sizeof files->at);
    files->count = 0;
    files->last_number = 0;
    struct dirent **entries = NULL;
    uint64_t total = 0;
    for (int i = scandir(files->folder, &entries, is_ours, alphasort); i-- > 0; free(entries[i])) {
        uint64_t number = strtoull(entries[i]->d_name + strlen(NAME_PREFIX), NULL, 10);
        files->last_number = number > files->last_number ? number : files->last_number;
        struct stat about;
        if (fstatat(files->lock, entries[i]->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(about.st_mode)) {
            continue;
        }
        uint64_t bytes = (uint64_t)about.st_size;
        total += total == 0 && bytes < files->share_bytes ? files->share_bytes : bytes;
        bool surplus = files->count == FILE_COUNT || total > FILE_COUNT * files->share_bytes;
        if (keep == KEEP_NONE) {
            files->distrusted |= !remove_file(files, number);
        } else if (keep == KEEP_WITHIN_LIMIT && surplus && remove_file(files, number)) {
            total -= bytes;
        } else if (files->count < FILE_COUNT) {
            cache_file_t *file = &files->at[files->count++];
            *file = (cache_file_t){number, about.st_ino, bytes};
            open_file(files, file, known);
        }
    }
    free((void *)entries);
    for (size_t i = 0; i < FILE_COUNT; i++) {
        close_file(&known[i]);
    }
}

// The folder is opened afresh for a scan, since a user may remove it at any time.
static int lock(cache_files_t *files, keep_t keep) {
    bool stale = keep != KEEP_ALL || clock_now_ms() >= files->rescan_ms;
    if (stale) {
        file_close(files->lock);
        bool usable = cache_files_prepare(files->folder, NULL) == OPTFLEET_OK;
        files->lock = usable ? open(files->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    }
    if (files->lock < 0 || flock(files->lock, LOCK_EX) != 0) {
        return files->lock < 0 ? EACCES : errno;
    }
    files->locked = true;
    if (stale) {
        scan(files, keep);
        files->rescan_ms = clock_now_ms() + RESCAN_MS;
    }
    return 0;
}

void cache_files_unlock(cache_files_t *files) {
    for (size_t i = 0; i < files->count; i++) {
        mdb_txn_abort(files->at[i].reading);
        files->at[i].reading = NULL;
    }
    if (files->locked) {
        flock(files->lock, LOCK_UN);
        files->locked = false;
    }
}

cache_files_t *cache_files_open(const char *folder, size_t limit_bytes, bool discard) {
    cache_files_t *files = memory_new(1, sizeof *files);
    *files =
        (cache_files_t){folder, limit_bytes / FILE_COUNT, .lock = -1, .status.damaged = discard};
    files->distrusted |= lock(files, discard ? KEEP_NONE : KEEP_ALL) != 0 && discard;
    cache_files_unlock(files);
    return files;
}

void cache_files_close(cache_files_t **files) {
    for (size_t i = 0; i < (*files)->count; i++) {
        close_file(&(*files)->at[i]);
    }
    file_close((*files)->lock);
    free(*files);
    *files = NULL;
}

static int begin(const cache_files_t *files, cache_file_t *file, unsigned flags, MDB_txn **txn) {
    int code = mdb_txn_begin(file->env, NULL, flags, txn);
    if (code == MDB_MAP_RESIZED) { // by a process with a higher limit; LMDB rounds this one up
        code = mdb_env_set_mapsize(file->env, files->share_bytes);
        code = code ? code : mdb_txn_begin(file->env, NULL, flags, txn);
    }
    return code ? code : mdb_dbi_open(*txn, NULL, 0, &file->table);
}

static uint64_t checksum(const digest_t *key, slice_t value) {
    return XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(key, sizeof *key));
}

// A stored value is its checksum, and then its bytes.
static int read_value(cache_files_t *files, cache_file_t *file, const digest_t *key,
                      slice_t *value) {
    MDB_val stored;
    int code = file->reading ? 0 : begin(files, file, MDB_RDONLY, &file->reading);
    code = code
               ? code
               : mdb_get(file->reading, file->table, &(MDB_val){sizeof *key, (void *)key}, &stored);
    uint64_t sum = 0;
    if (code || stored.mv_size < sizeof sum) {
        return code ? code : MDB_CORRUPTED;
    }
    memcpy(&sum, stored.mv_data, sizeof sum);
    *value = (slice_t){(const char *)stored.mv_data + sizeof sum, stored.mv_size - sizeof sum};
    return sum == checksum(key, *value) ? 0 : MDB_CORRUPTED;
}

bool cache_files_get(cache_files_t *files, const digest_t *key, buffer_t *value, bool *expiring) {
    if (files->distrusted || (!files->locked && lock(files, KEEP_ALL) != 0)) {
        return false;
    }
    for (size_t i = 0; i < files->count; i++) {
        slice_t found = {0};
        int code = files->at[i].env ? read_value(files, &files->at[i], key, &found) : MDB_NOTFOUND;
        if (code == 0) {
            buffer_append(value, found.data, found.size);
            *expiring = i == FILE_COUNT - 1;
            return found.size > 0;
        }
        if (is_damage(code)) {
            drop_damaged(files, &files->at[i]);
        }
    }
    return false;
}

static int write_value(MDB_txn *txn, MDB_dbi table, const digest_t *key, slice_t value) {
    uint64_t sum = checksum(key, value);
    MDB_val room = {sizeof sum + value.size};
    int code = mdb_put(txn, table, &(MDB_val){sizeof *key, (void *)key}, &room, MDB_RESERVE);
    if (code == 0) {
        memcpy(mempcpy(room.mv_data, &sum, sizeof sum), value.data, value.size);
    }
    return code;
}

// Commits some of the records to the newest file, and takes those off. So few are taken that they
// always fit in an empty file.
static int commit_some(cache_files_t *files, slice_t *records) {
    cache_file_t *file = &files->at[0];
    if (!file->env || !file->writable) {
        return MDB_MAP_FULL;
    }
    MDB_txn *txn = NULL;
    int code = begin(files, file, 0, &txn);
    slice_t rest = *records;
    disk_status_t status = files->status;
    cache_record_t record;
    for (size_t bytes = 0; code == 0 && bytes < files->share_bytes / 8 &&
                           bytes < TRANSACTION_MB * MIB && cache_record_read(&rest, &record);) {
        if (record.value.size > files->share_bytes / 2) {
            status.dropped++;
            continue;
        }
        code = write_value(txn, file->table, &record.state, record.value);
        bytes += PUT_BYTES + record.value.size;
        status.saved++;
    }
    if (code) {
        mdb_txn_abort(txn);
        return code;
    }
    code = mdb_txn_commit(txn);
    if (code == 0) {
        *records = rest;
        files->status = status;
    }
    return code;
}

static int start_file(cache_files_t *files) {
    if (files->last_number == LAST_NUMBER) {
        scan(files, KEEP_NONE);
        files->last_number = 0;
    }
    cache_file_t file = {files->last_number + 1};
    int code = open_env(files, &file, 0);
    close_file(&file);
    if (code) {
        remove_file(files, file.number);
    } else {
        scan(files, KEEP_WITHIN_LIMIT);
    }
    return code;
}

static int commit_all(cache_files_t *files, slice_t *records) {
    int code = lock(files, KEEP_WITHIN_LIMIT);
    while (code == 0 && records->size > 0) {
        code = commit_some(files, records);
        if (is_damage(code)) {
            drop_damaged(files, &files->at[0]);
        }
        if (code < 0) {
            code = start_file(files);
            code = code ? code : commit_some(files, records);
        }
    }
    if (files->locked) {
        scan(files, KEEP_ALL); // for the sizes
    }
    cache_files_unlock(files);
    return code;
}

void cache_files_put(cache_files_t *files, slice_t records) {
    cache_files_unlock(files);
    if (clock_now_ms() >= files->retry_ms) {
        int code = commit_all(files, &records);
        files->problem.message[0] = '\0';
        if (code) {
            files->retry_ms = clock_now_ms() + RETRY_MS;
            err_format(&files->problem, OPTFLEET_SYSTEM,
                       "new results are not kept on disk (%s); check that there is room in %s, and "
                       "that you may write there",
                       mdb_strerror(code), files->folder);
        }
    }
    for (cache_record_t record; cache_record_read(&records, &record);) {
        files->status.dropped++;
        files->distrusted |= record.value.size == 0;
    }
}

disk_status_t cache_files_status(cache_files_t *files, const char **problem) {
    disk_status_t status = files->status;
    files->status = (disk_status_t){0};
    for (size_t i = 0; i < files->count; i++) {
        status.bytes += files->at[i].bytes;
    }
    *problem = files->distrusted
                   ? "the cache on disk is not read: it holds damaged or outdated "
                     "results that cannot be removed; empty its folder, and restart the broker"
                   : files->problem.message;
    return status;
}
