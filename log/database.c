#include "log/database.h"

#include "common/base/memory.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "log/identify.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LOCK_RETRY_MS = 5 };

// Past the end of the largest database, and far from the bytes that SQLite locks.
#define WRITER_LOCK_AT ((off_t)1 << 50)

// WAL needs memory that all users of a file share, which hosts do not. These are statfs() types.
static const uint32_t NETWORK_FILE_SYSTEMS[] = {
    0x00006969, // NFS
    0x0000517b, // SMB
    0xff534d42, // CIFS
    0xfe534d42, // SMB2
    0x0bd00bd0, // Lustre
    0x47504653, // GPFS
    0x19830326, // BeeGFS
    0x00c36400, // Ceph
    0xaad7aaea, // PanFS
    0x18031977, // WekaFS
    0x20030528, // OrangeFS
    0x01161970, // GFS2
    0x7461636f, // OCFS2
    0x5346414f, // OpenAFS
    0x6b414653, // kAFS
    0x01021997, // 9P
    0x65735546, // FUSE, which may be anything: sshfs, GlusterFS, an object store
};

static bool is_on_network(int fd) {
    struct statfs info;
    if (fstatfs(fd, &info) != 0) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(NETWORK_FILE_SYSTEMS); i++) {
        if ((uint32_t)info.f_type == NETWORK_FILE_SYSTEMS[i]) {
            return true;
        }
    }
    return false;
}

static const char *cure_for(int code) {
    switch (code) {
    case SQLITE_FULL:
        return "free some space on its disk";
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return "end the transaction that another program holds on it";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
        return "make the file and its folder writable";
    case SQLITE_IOERR:
        return "check its disk, the quota and the limit on file size";
    default:
        return "if it is damaged or was edited, log to a new file";
    }
}

status_t database_check(const database_t *database, int code, err_t *err) {
    if (code == SQLITE_OK) {
        return OPTFLEET_OK;
    }
    return err_set(err, OPTFLEET_SYSTEM, "cannot write the log %s: %s; %s", database->path,
                   sqlite3_errmsg(database->handle), cure_for(code));
}

status_t database_run(database_t *database, const char *sql, err_t *err) {
    return database_check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL), err);
}

status_t database_check_in_place(const database_t *database, err_t *err) {
    int moved = 0;
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved) {
        return err_set(err, OPTFLEET_SYSTEM,
                       "the log %s was moved or deleted; put it back, or restart the logger",
                       database->path);
    }
    return OPTFLEET_OK;
}

void database_roll_back(database_t *database) {
    if (!sqlite3_get_autocommit(database->handle)) {
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    }
}

static status_t open_file(database_t *database, err_t *err) {
    const char *path = database->path;
    struct stat info;
    if (!path[0] || text_ends_with(path, "/") ||
        (stat(path, &info) == 0 && !S_ISREG(info.st_mode))) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "cannot log to '%s': it is not a regular file; name one, such as run.db",
                       path);
    }
    TRY(file_make_parents(path, err));
    database->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (database->lock_fd < 0) {
        return err_set(err, OPTFLEET_SYSTEM,
                       "cannot open the log %s: %s; name a file that you may write", path,
                       strerror(errno));
    }
    return OPTFLEET_OK;
}

// Like flock(), this lock belongs to the descriptor and dies with its process. Unlike flock(),
// which NFS and SMB turn into a lock on every byte, it never collides with SQLite's own. Being on
// the log itself, it holds under any name for it and leaves no file behind.
static status_t become_writer(const database_t *database, int64_t wait_ms, err_t *err) {
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = WRITER_LOCK_AT, .l_len = 1};
    int64_t until_ms = clock_now_ms() + wait_ms;
    while (fcntl(database->lock_fd, F_OFD_SETLK, &lock) != 0) {
        if (errno != EAGAIN && errno != EACCES && errno != EINTR) {
            return err_set(err, OPTFLEET_SYSTEM, "cannot lock the log %s: %s; log to a local disk",
                           database->path, strerror(errno));
        }
        if (clock_now_ms() >= until_ms) {
            return err_set(err, OPTFLEET_REFUSED,
                           "another logger is writing %s; stop it, or name another file",
                           database->path);
        }
        clock_sleep_ms(LOCK_RETRY_MS);
    }
    return OPTFLEET_OK;
}

static status_t check_header(const database_t *database, const schema_t *schema, err_t *err) {
    file_kind_t kind = KIND_FOREIGN;
    uint32_t version = 0;
    TRY(identify(database->lock_fd, database->path, &kind, &version, err));
    if (kind == KIND_FOREIGN) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s is not an optfleet log; name a new file, or a log to append to",
                       database->path);
    }
    return identify_check_version(database->path, version, schema->version, err);
}

static status_t connect_sqlite(database_t *database, int64_t wait_ms, err_t *err) {
    SCOPED_TEXT name = identify_plain_name(database->path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI; // for merge_log
    int code = sqlite3_open_v2(name, &database->handle, flags, NULL);
    TRY(database_check(database, code, err));
    sqlite3_busy_timeout(database->handle, (int)wait_ms);
    return OPTFLEET_OK;
}

// The version is read again because a newer one may have reached only the WAL. That WAL must then
// stay as it is, so closing may not checkpoint until the version has passed.
static status_t read_version(database_t *database, const schema_t *schema, uint32_t *version,
                             err_t *err) {
    SCOPED_TEXT wal = text_format("%s-wal", sqlite3_db_filename(database->handle, "main"));
    int had_wal = access(wal, F_OK) == 0;
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_wal, NULL);
    TRY(database_check(database, schema_read_version(database->handle, version), err));
    TRY(identify_check_version(database->path, *version, schema->version, err));
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return OPTFLEET_OK;
}

static status_t set_up(database_t *database, const database_options_t *options, err_t *err) {
    const schema_t *schema = options->schema ? options->schema : &SCHEMA_OF_LOG;
    uint32_t version = 0;
    TRY(open_file(database, err));
    TRY(become_writer(database, options->wait_ms, err));
    TRY(check_header(database, schema, err));
    TRY(connect_sqlite(database, options->wait_ms, err));
    TRY(read_version(database, schema, &version, err));
    // EXTRA is FULL, plus the sync of the folder that makes a rollback journal's commit durable.
    TRY(database_run(database, "PRAGMA synchronous = EXTRA; PRAGMA journal_size_limit = 67108864",
                     err));
    // A new file gets its tables before it gets a WAL, so its own header always says what it is.
    TRY(database_check(database, schema_migrate(database->handle, schema, version), err));
    database->on_network = options->as_on_network || is_on_network(database->lock_fd);
    TRY(database_run(
        database,
        database->on_network ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL", err));
    // A killed predecessor may have written a commit without syncing it, and a resend of those
    // rows is acknowledged without a write. This syncs it; if it fails, so will the next commit.
    sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return OPTFLEET_OK;
}

static void release(database_t *database) {
    int code = sqlite3_close(database->handle);
    INVARIANT(code == SQLITE_OK); // fails only if a statement is left
    if (database->lock_fd >= 0) {
        close(database->lock_fd); // last, since it takes SQLite's locks with it
    }
    free(database->path);
    free(database);
}

status_t database_open(const database_options_t *options, database_t **database, err_t *err) {
    database_t *made = memory_new(1, sizeof *made);
    made->path = text_copy(slice_of(options->path));
    made->lock_fd = -1;
    status_t status = set_up(made, options, err);
    if (status != OPTFLEET_OK) {
        release(made);
        return status;
    }
    *database = made;
    return OPTFLEET_OK;
}

void database_close(database_t **database) {
    database_t *closed = *database;
    *database = NULL;
    if (closed) {
        database_roll_back(closed);
        // Closing checkpoints too, but only if no reader is connected.
        sqlite3_wal_checkpoint_v2(closed->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        release(closed);
    }
}

status_t database_begin(database_t *database, err_t *err) {
    return database_run(database, "BEGIN IMMEDIATE", err);
}

status_t database_commit(database_t *database, err_t *err) {
    return database_run(database, "COMMIT", err);
}

status_t database_open_scratch(database_t *database, const char *name, err_t *err) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI; // for merge_log()
    TRY(database_check(database, sqlite3_open_v2(name, &database->handle, flags, NULL), err));
    return database_run(database, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF", err);
}
