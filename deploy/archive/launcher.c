// Runs ROOT/libexec/NAME under the archive's own loader and libraries, when started as
// ROOT/bin/NAME. It is linked statically, so the host needs no C library, or may have any.
//
// An ELF file can name its loader only by an absolute path. And after an exec of the loader,
// /proc/self/exe would be the loader, while optfleet and clang use that to find their files and to
// start themselves again. So this maps the loader as the kernel would, and jumps to it.

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 32, PATH_BYTES = PATH_MAX + 32 };

// The start of an ELF file, as linkers lay it out.
typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MOST_SEGMENTS];
} headers_t;

static _Noreturn void fail(const char *path, const char *cure) {
    (void)fprintf(stderr, "optfleet: cannot load %s: %s; %s\n", path, strerror(errno), cure);
    _exit(1);
}

static int map_segment(int fd, char *base, const Elf64_Phdr *segment) {
    size_t page = (size_t)getpagesize();
    size_t lead = segment->p_vaddr % page;
    char *start = base + segment->p_vaddr - lead;
    size_t stored = lead + segment->p_filesz;
    int if_constant = segment->p_flags & PF_X ? PROT_EXEC : 0;
    int access = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : if_constant);
    off_t offset = (off_t)(segment->p_offset - lead);
    if (mmap(start, stored, access, MAP_PRIVATE | MAP_FIXED, fd, offset) == MAP_FAILED) {
        return -1;
    }
    if (segment->p_memsz > segment->p_filesz) {
        memset(start + stored, 0, (page - (stored % page)) % page);
    }
    return mprotect(start, lead + segment->p_memsz, access);
}

// Returns where the file's first byte now is, or NULL with errno set.
static char *map_loader(int fd) {
    headers_t headers;
    if (read(fd, &headers, sizeof headers) != sizeof headers ||
        memcmp(headers.file.e_ident, ELFMAG, SELFMAG) != 0 ||
        headers.file.e_phoff != sizeof headers.file || headers.file.e_phnum > MOST_SEGMENTS) {
        errno = ENOEXEC;
        return NULL;
    }
    size_t size = 0;
    for (size_t i = 0; i < headers.file.e_phnum; i++) {
        const Elf64_Phdr *segment = &headers.segments[i];
        size = segment->p_type == PT_LOAD ? segment->p_vaddr + segment->p_memsz : size;
    }
    if (size == 0) {
        errno = ENOEXEC;
        return NULL;
    }
    char *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < headers.file.e_phnum && base != MAP_FAILED; i++) {
        const Elf64_Phdr *segment = &headers.segments[i];
        if (segment->p_type == PT_LOAD && map_segment(fd, base, segment) != 0) {
            return NULL;
        }
    }
    return base == MAP_FAILED ? NULL : base;
}

static size_t count_words(char *const *words) {
    size_t count = 0;
    while (words[count]) {
        count++;
    }
    return count;
}

// What the kernel would have said about the loader, where it described this program.
static uintptr_t describe(const char *base, const Elf64_auxv_t *entry) {
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)base;
    switch (entry->a_type) {
    case AT_PHDR:
        return (uintptr_t)(base + file->e_phoff);
    case AT_PHNUM:
        return file->e_phnum;
    case AT_ENTRY:
        return (uintptr_t)(base + file->e_entry);
    default:
        return entry->a_un.a_val;
    }
}

// Builds the stack of a new process: the count, arguments, environment and auxiliary vector.
static _Noreturn void enter(const char *base, char **first, char **rest, const Elf64_auxv_t *aux) {
    size_t counts[] = {count_words(first), count_words(rest) + 1, count_words(environ) + 1};
    char **lists[] = {first, rest, environ};
    size_t entries = 1;
    while (aux[entries - 1].a_type != AT_NULL) {
        entries++;
    }
    _Alignas(16) uintptr_t stack[1 + counts[0] + counts[1] + counts[2] + (2 * entries)];
    uintptr_t *at = stack;
    *at++ = counts[0] + counts[1] - 1;
    for (size_t i = 0; i < 3; i++) {
        memcpy(at, (const void *)lists[i], counts[i] * sizeof *at);
        at += counts[i];
    }
    for (size_t i = 0; i < entries; i++) {
        *at++ = aux[i].a_type;
        *at++ = describe(base, &aux[i]);
    }
    const char *entry = base + ((const Elf64_Ehdr *)base)->e_entry;
#ifdef __x86_64__
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(stack), "r"(entry) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("mov sp, %0; br %1" : : "r"(stack), "r"(entry) : "memory");
#else
#error "the archive is for x86-64 and AArch64"
#endif
    __builtin_unreachable();
}

int main(int argc, char **argv, char **envp) {
    const Elf64_auxv_t *aux = (const Elf64_auxv_t *)(envp + count_words(envp) + 1);
    char root[PATH_MAX] = "";
    if (argc < 1 || readlink("/proc/self/exe", root, sizeof root - 1) < 0) {
        fail("/proc/self/exe", "mount /proc");
    }
    char *name = strrchr(root, '/');
    *name++ = '\0';

    char loader[PATH_BYTES];
    char program[2 * PATH_BYTES];
    char clang[PATH_BYTES];
    (void)snprintf(loader, sizeof loader, "%s/../lib/ld.so", root);
    (void)snprintf(program, sizeof program, "%s/../libexec/%s", root, name);
    (void)snprintf(clang, sizeof clang, "%s/optfleet-clang", root);
    if (access(clang, X_OK) == 0) {
        setenv("OPTFLEET_CLANG", clang, 0);
    }

    int fd = open(loader, O_RDONLY | O_CLOEXEC);
    const char *base = fd < 0 ? NULL : map_loader(fd);
    if (!base) {
        fail(loader, "keep the archive's folder whole, and link to its commands");
    }
    close(fd);
    // Unlike $LD_LIBRARY_PATH, this option does not reach the programs that a worker runs.
    char *first[] = {loader, "--library-path", "$ORIGIN/../lib", "--argv0", argv[0], program, NULL};
    enter(base, first, argv + 1, aux);
}
