#include "worker/generate/generate.h"

#include "common/os/file.h"
#include "common/os/host.h"
#include "common/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm/Config/llvm-config.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COULD_NOT_START = 127 };

static status_t lacks(const char *what, const char *cure, err_t *err) {
    char host[HOST_NAME_SIZE];
    host_name(host);
    return err_set(err, OPTFLEET_BAD_PROGRAM,
                   "the worker on %s has no %s; on each worker's host, %s", host, what, cure);
}

// Takes `path`, and returns it made absolute, or null if nothing can be run there.
static char *if_runnable(char *path) {
    SCOPED_TEXT current = getcwd(NULL, 0);
    char *absolute = NULL;
    if (path && access(path, X_OK) == 0) {
        absolute = path[0] == '/' ? text_format("%s", path) : text_format("%s/%s", current, path);
    }
    free(path);
    return absolute;
}

// Adds the tool that `variable` names, or else that of the worker's own LLVM, or else any.
static bool add_tool(argv_t *argv, const char *name, const char *variable) {
    const char *chosen = getenv(variable);
    char numbered[64];
    text_print(numbered, sizeof numbered, "%s-%d", name, LLVM_VERSION_MAJOR);
    SCOPED_TEXT path = NULL;
    if (chosen && *chosen) {
        path = if_runnable(strchr(chosen, '/') ? text_format("%s", chosen)
                                               : process_find_in_path(chosen));
    } else {
        path = if_runnable(process_find_in_path(numbered));
        path = path ? path : if_runnable(text_format("%s/%s", OPTFLEET_LLVM_BINDIR, name));
        path = path ? path : if_runnable(process_find_in_path(name));
    }
    if (path) {
        argv_add(argv, "%s", path);
    }
    return argv->count > 0;
}

digest_t generate_tools_id(void) {
    static const char *const TOOLS[][2] = {{"csmith", "OPTFLEET_CSMITH"},
                                           {"clang", "OPTFLEET_CLANG"},
                                           {"llvm-stress", "OPTFLEET_LLVM_STRESS"}};
    int64_t stamps[COUNT_OF(TOOLS)][2] = {0};
    for (size_t i = 0; i < COUNT_OF(TOOLS); i++) {
        SCOPED_ARGV tool = {0};
        struct stat about;
        if (add_tool(&tool, TOOLS[i][0], TOOLS[i][1]) && stat(tool.words[0], &about) == 0) {
            stamps[i][0] = about.st_size;
            stamps[i][1] = about.st_mtime;
        }
    }
    return digest_of((slice_t){(const char *)stamps, sizeof stamps});
}

static _Noreturn void become_tool(const argv_t *argv, const int streams[3], int folder,
                                  pid_t parent) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent && fchdir(folder) == 0 && dup2(streams[0], 0) == 0 &&
        dup2(streams[1], 1) == 1 && dup2(streams[2], 2) == 2) {
        execv(argv->words[0], argv->words);
    }
    _exit(COULD_NOT_START);
}

static void read_back(int fd, buffer_t *content) {
    char chunk[16384];
    off_t offset = 0;
    for (ssize_t size = 0; (size = pread(fd, chunk, sizeof chunk, offset)) > 0; offset += size) {
        buffer_append(content, chunk, (size_t)size);
    }
}

static status_t judge(const argv_t *argv, int wait_status, const int streams[3], buffer_t *output,
                      err_t *err) {
    read_back(streams[1], output);
    if (wait_status == 0 && output->size > 0) {
        return OPTFLEET_OK;
    }
    char end[64];
    process_describe_end(wait_status, end, sizeof end);
    SCOPED_BUFFER errors = {0};
    read_back(streams[2], &errors);
    err_format(err, OPTFLEET_BAD_PROGRAM, "%s %s and gave no program%s%.400s; try another seed",
               argv->words[0], end, errors.size ? ": " : "", buffer_slice(&errors).data);
    return OPTFLEET_BAD_PROGRAM;
}

// Not process_run(): posix_spawn() cannot tie a child's life to its parent's. Closes `folder`.
static status_t run_tool(const argv_t *argv, int folder, slice_t input, buffer_t *output,
                         err_t *err) {
    int streams[3];
    bool ready = folder >= 0;
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i] = memfd_create("generate", MFD_CLOEXEC);
        ready = ready && streams[i] >= 0;
    }
    ready = ready && file_write_all(streams[0], input) && lseek(streams[0], 0, SEEK_SET) == 0;
    pid_t parent = getpid();
    pid_t pid = ready ? fork() : -1;
    if (pid == 0) {
        become_tool(argv, streams, folder, parent);
    }
    int wait_status = 0;
    while (pid > 0 && waitpid(pid, &wait_status, 0) < 0 && errno == EINTR) {
    }
    status_t status = pid > 0 ? judge(argv, wait_status, streams, output, err)
                              : err_set(err, OPTFLEET_BAD_PROGRAM, "cannot run %s: %s",
                                        argv->words[0], strerror(errno));
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        file_close(streams[i]);
    }
    file_close(folder);
    return status;
}

static int open_folder(const char *path) {
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

// Csmith reads platform.info from its working folder, and otherwise tries to write one. In a folder
// that is already removed it can do neither, and a killed job leaves nothing behind.
static int open_scratch_folder(void) {
    const char *parent = getenv("TMPDIR");
    SCOPED_TEXT path =
        text_format("%s/optfleet-csmith-XXXXXX", parent && *parent ? parent : "/tmp");
    int folder = -1;
    if (mkdtemp(path)) {
        folder = open_folder(path);
        rmdir(path);
    }
    return folder;
}

static bool add_csmith_headers(argv_t *clang, const char *csmith) {
    static const char *const PLACES[] = {"include/csmith", "include/csmith-2.3.0", "include"};
    char *real = realpath(csmith, NULL);
    SCOPED_TEXT folder = file_folder_of(real ? real : csmith);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(PLACES) && !found; i++) {
        SCOPED_TEXT header = text_format("%s/../%s/csmith.h", folder, PLACES[i]);
        found = access(header, R_OK) == 0;
        if (found) {
            argv_add(clang, "-I%s/../%s", folder, PLACES[i]);
        }
    }
    free(real);
    return found;
}

static status_t run_csmith(uint32_t seed, const char *level, argv_t *csmith, argv_t *clang,
                           buffer_t *ir, err_t *err) {
    // The client's standard compile.
    static const char *const FLAGS[] = {"-c",
                                        "-emit-llvm",
                                        "-o",
                                        "-",
                                        "-w",
                                        "-Xclang",
                                        "-disable-llvm-passes",
                                        "-Xclang",
                                        "-disable-llvm-optzns",
                                        "-fno-crash-diagnostics",
                                        "-Wno-error=incompatible-pointer-types",
                                        "-xc",
                                        "-"};
    if (!add_tool(csmith, "csmith", "OPTFLEET_CSMITH")) {
        return lacks("csmith", "install csmith and libcsmith-dev, or set OPTFLEET_CSMITH", err);
    }
    if (!add_tool(clang, "clang", "OPTFLEET_CLANG")) {
        return lacks("clang", "install the clang of its LLVM, or set OPTFLEET_CLANG", err);
    }
    if (!add_csmith_headers(clang, csmith->words[0])) {
        return lacks("csmith.h under csmith's prefix", "install libcsmith-dev", err);
    }
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        argv_add(clang, "%s", FLAGS[i]);
    }
    argv_add(clang, "%s", level);
    argv_add(csmith, "--seed");
    argv_add(csmith, "%u", seed);
    SCOPED_BUFFER text = {0};
    TRY(run_tool(csmith, open_scratch_folder(), (slice_t){0}, &text, err));
    return run_tool(clang, open_folder("/"), buffer_slice(&text), ir, err);
}

static status_t run_stress(uint32_t seed, argv_t *stress, buffer_t *ir, err_t *err) {
    if (!add_tool(stress, "llvm-stress", "OPTFLEET_LLVM_STRESS")) {
        return lacks("llvm-stress", "install the tools of its LLVM, or set OPTFLEET_LLVM_STRESS",
                     err);
    }
    argv_add(stress, "--seed=%u", seed);
    return run_tool(stress, open_folder("/"), (slice_t){0}, ir, err);
}

static bool asks_for(slice_t request, const char *start, uint32_t *seed) {
    size_t size = strlen(start);
    return slice_starts_with(request, start) &&
           generator_read_seed((slice_t){request.data + size, request.size - size}, seed);
}

status_t generate_ir(slice_t request, buffer_t *ir, err_t *err) {
    SCOPED_ARGV generator = {0};
    SCOPED_ARGV compiler = {0};
    uint32_t seed = 0;
    status_t status = OPTFLEET_OK;
    if (asks_for(request, GENERATOR_MARK "csmith-v0 ", &seed)) {
        status = run_csmith(seed, "-O1", &generator, &compiler, ir, err);
    } else if (asks_for(request, GENERATOR_MARK "csmith-v0" GENERATOR_AT_O2 " ", &seed)) {
        status = run_csmith(seed, "-O2", &generator, &compiler, ir, err);
    } else if (asks_for(request, GENERATOR_MARK "llvm-stress-v0 ", &seed)) {
        status = run_stress(seed, &generator, ir, err);
    } else {
        status = err_set(err, OPTFLEET_BAD_PROGRAM, "this worker cannot do '%.*s'; upgrade it",
                         SLICE_ARGS(slice_head(request, 80)));
    }
    return status;
}
