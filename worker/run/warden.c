#include "worker/run/warden.h"

#include "common/os/file.h"
#include "worker/run/cleanup.h"
#include "worker/run/confine.h"
#include "worker/run/execute.h"
#include "worker/run/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_NOT_ISOLATED = 99,
    OWN_WORLD = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC,
};

// From the most to the least that a kernel may allow. A user namespace also takes away root's power
// over the host.
static const int NAMESPACES[] = {
    CLONE_NEWUSER | OWN_WORLD, OWN_WORLD, CLONE_NEWUSER | CLONE_NEWNET, CLONE_NEWNET, 0,
};

static bool write_setting(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && file_write_all(fd, slice_of(text));
    file_close(fd);
    return written;
}

static bool map_to_itself(const char *path, unsigned id) {
    char line[48];
    text_print(line, sizeof line, "%u %u 1", id, id);
    return write_setting(path, line);
}

static bool settle_in(int namespaces, uid_t user, gid_t group) {
    if ((namespaces & CLONE_NEWUSER) && !(write_setting("/proc/self/setgroups", "deny") &&
                                          map_to_itself("/proc/self/uid_map", user) &&
                                          map_to_itself("/proc/self/gid_map", group))) {
        return false;
    }
    // The first mount keeps the second from showing on the host.
    return !(namespaces & CLONE_NEWPID) ||
           (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
            mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
}

static bool receive(void *to, size_t bytes) {
    for (size_t got = 0; got < bytes;) {
        ssize_t size = read(STDIN_FILENO, (char *)to + got, bytes - got);
        if (size <= 0 && !(size < 0 && errno == EINTR)) {
            return false;
        }
        got += size > 0 ? (size_t)size : 0;
    }
    return true;
}

static void serve(const access_t *allowed, const char *run_folder, bool offline) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    // One byte more than the limit, so that a stream which was cut short can be told.
    rlim_t most_bytes = WARDEN_MOST_OUTPUT_BYTES + 1;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, most_bytes});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    executor_t executor = executor_open(allowed, run_folder);
    exec_request_t exec_request;
    for (bool open = true; open && receive(&exec_request, sizeof exec_request);) {
        SCOPED_TEXT strings = memory_new(exec_request.bytes + 1, 1);
        open = receive(strings, exec_request.bytes);
        if (open && exec_request.word_count > 0) {
            execution_t execution = execute(&executor, &exec_request, strings);
            execution.offline = offline;
            open = send(STDIN_FILENO, &execution, sizeof execution, MSG_NOSIGNAL) > 0;
        }
    }
}

// Returns false if the kernel does not allow these namespaces. A null `allowed` confines nothing.
static bool serve_in(int namespaces, const char *scratch, const access_t *allowed) {
    uid_t user = geteuid();
    gid_t group = getegid();
    // Unlike unshare(), this leaves the caller free to try again. It has only one thread.
    pid_t pid = namespaces ? (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0) : fork();
    if (pid == 0) {
        char own_name[PATH_MAX];
        text_print(own_name, sizeof own_name, "%s/" WARDEN_RUN_FOLDER, scratch);
        const char *run_folder = settle_in(namespaces, user, group) ? own_name : NULL;
        if (run_folder && allowed && (namespaces & CLONE_NEWNS)) {
            run_folder = confine_mounts(allowed, scratch, run_folder);
        }
        if (!run_folder || access(".", W_OK) != 0) {
            _exit(EXIT_NOT_ISOLATED);
        }
        serve(allowed, run_folder, allowed || (namespaces & CLONE_NEWNET));
        cleanup_empty_folder(".", NULL, NULL);
        _exit(EXIT_SUCCESS);
    }
    int wait_status = 0;
    while (pid > 0 && waitpid(pid, &wait_status, 0) < 0 && errno == EINTR) {
    }
    return pid > 0 && !(WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == EXIT_NOT_ISOLATED);
}

// This outer process only cleans up after the inner one, which a command may have killed.
int warden_main(const char *scratch) {
    access_t listed = access_list(); // before chdir(), since a setting may hold a relative path
    const access_t *allowed = confine_is_possible() ? &listed : NULL;
    if (chdir(scratch) != 0) {
        access_release(&listed);
        return EXIT_FAILURE;
    }
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, "optfleet-warden");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // A stop signal for the whole worker lets the job finish its run, and so must not end this.
    const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        (void)signal(stops[i], SIG_IGN);
    }
    bool plain = slice_is(slice_of(getenv("OPTFLEET_NAMESPACES")), "0");
    size_t choice = plain ? COUNT_OF(NAMESPACES) - 1 : 0;
    while (choice < COUNT_OF(NAMESPACES) && !serve_in(NAMESPACES[choice], scratch, allowed)) {
        choice++;
    }
    access_release(&listed);
    process_tree_end();
    cleanup_remove_folder(scratch);
    return EXIT_SUCCESS;
}
