#include "worker/observe/structs.h"

#include <ctype.h>

// Nesting can double a body at every level.
enum { LONGEST_BODY_BYTES = 32768, DEEPEST = 64 };

static const char DEFINES[] = " = type ";

typedef struct {
    slice_t body;
    enum { UNSEEN, OPEN, EXPANDED, TOO_LARGE } progress;
    buffer_t expanded;
} struct_t;

static void destroy_struct(void *opaque) {
    buffer_release(&((struct_t *)opaque)->expanded);
    free(opaque);
}

// `text` starts with the '%'.
static slice_t name_at(slice_t text) {
    size_t size = 1;
    if (text.size > 1 && text.data[1] == '"') {
        const char *end = memchr(text.data + 2, '"', text.size - 2);
        return slice_head(text, end ? (size_t)(end + 1 - text.data) : 1);
    }
    while (size < text.size &&
           (isalnum((unsigned char)text.data[size]) || strchr("._-$", text.data[size]))) {
        size++;
    }
    return slice_head(text, size);
}

bool structs_is_definition(slice_t line) {
    size_t size = slice_starts_with(line, "%") ? name_at(line).size : 0;
    return size && slice_starts_with((slice_t){line.data + size, line.size - size}, DEFINES);
}

table_t *structs_read(const char *ir) {
    table_t *structs = table_new(TABLE_UNLIMITED, destroy_struct);
    for (const char *at = ir; *at && strncmp(at, "define ", strlen("define ")) != 0;) {
        slice_t line = {at, strcspn(at, "\n")};
        at += line.size + (at[line.size] != '\0');
        if (structs_is_definition(line)) {
            slice_t name = name_at(line);
            size_t skipped = name.size + strlen(DEFINES);
            struct_t *found = memory_new(1, sizeof *found);
            found->body = (slice_t){line.data + skipped, line.size - skipped};
            table_put(structs, name, found, 0);
        }
    }
    return structs;
}

// NOLINTNEXTLINE(misc-no-recursion): to a depth of DEEPEST
static void expand(table_t *structs, slice_t text, unsigned depth, buffer_t *out) {
    const char *end = text.data + text.size;
    const char *copied = text.data;
    for (const char *at = copied; (at = memchr(at, '%', (size_t)(end - at)));) {
        slice_t name = name_at((slice_t){at, (size_t)(end - at)});
        at += name.size;
        // A numbered type cannot be told from a numbered value.
        bool named = name.size > 1 && !isdigit((unsigned char)name.data[1]);
        struct_t *found = named ? table_get(structs, name) : NULL;
        if (found && found->progress == UNSEEN && depth < DEEPEST) {
            found->progress = OPEN;
            expand(structs, found->body, depth + 1, &found->expanded);
            found->progress = found->expanded.size > LONGEST_BODY_BYTES ? TOO_LARGE : EXPANDED;
        }
        if (found && (found->progress == OPEN || found->progress == EXPANDED)) {
            slice_t body =
                found->progress == OPEN ? slice_of("opaque") : buffer_slice(&found->expanded);
            buffer_append(out, copied, (size_t)(name.data - copied));
            buffer_append(out, body.data, body.size);
            copied = at;
        }
        if (depth > 0 && out->size > LONGEST_BODY_BYTES) {
            return;
        }
    }
    buffer_append(out, copied, (size_t)(end - copied));
}

void structs_expand(table_t *structs, slice_t text, buffer_t *out) {
    expand(structs, text, 0, out);
}
