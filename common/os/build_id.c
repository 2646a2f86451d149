#include "common/os/build_id.h"

#include "common/base/memory.h"

#include <link.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static slice_t segment_at(const struct dl_phdr_info *object, size_t index) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    return (slice_t){(const char *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz};
}

static size_t padded(size_t bytes) {
    return (bytes + 3) & ~(size_t)3;
}

// The linker's own hash of the object, if it wrote one.
static slice_t find_note(const struct dl_phdr_info *object) {
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        slice_t notes = segment_at(object, i);
        ElfW(Nhdr) note;
        for (size_t at = 0; object->dlpi_phdr[i].p_type == PT_NOTE && at + sizeof note < notes.size;
             at += sizeof note + padded(note.n_namesz) + padded(note.n_descsz)) {
            memcpy(&note, notes.data + at, sizeof note);
            const char *name = notes.data + at + sizeof note;
            if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && strcmp(name, "GNU") == 0) {
                return (slice_t){name + note.n_namesz, note.n_descsz};
            }
        }
    }
    return (slice_t){0};
}

// The executable comes first.
static int add_object(struct dl_phdr_info *object, size_t size, void *opaque) {
    (void)size;
    buffer_t *ids = opaque;
    if (ids->size > 0 && !strstr(object->dlpi_name, "libLLVM")) {
        return 0;
    }
    slice_t note = find_note(object);
    buffer_append(ids, note.data, note.size);
    for (size_t i = 0; note.size == 0 && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && !(object->dlpi_phdr[i].p_flags & PF_W)) {
            slice_t code = segment_at(object, i);
            XXH128_hash_t hash = XXH3_128bits(code.data, code.size);
            buffer_append(ids, &hash, sizeof hash);
        }
    }
    return 0;
}

digest_t build_id_of_process(void) {
    SCOPED_BUFFER ids = {0};
    dl_iterate_phdr(add_object, &ids);
    return digest_of(buffer_slice(&ids));
}
