// Inst2vec's vocabulary and vectors. The files are pickles whose hashes have been checked. They are
// read here as plain data, so nothing in them is ever run.
#include "client/observe/dialect.h"
#include "common/base/table.h"
#include "common/os/file.h"

#include <endian.h>
#include <optfleet/dataset.h>
#include <optfleet/observation.h>

enum {
    ENTRIES = OPTFLEET_INST2VEC_UNKNOWN + 1,
    NUMBERS = ENTRIES * OPTFLEET_INST2VEC_WIDTH,
    VECTORS_OFFSET = 154, // in embeddings.pickle
};

typedef struct {
    slice_t text;
    int64_t index;
} entry_t;

typedef struct {
    entry_t at[ENTRIES]; // sorted
    size_t count;
} entries_t;

struct optfleet_inst2vec {
    arena_t texts;
    entries_t exact;
    entries_t neutral; // of those with equal texts, the one that stands for all is first
    float vectors[NUMBERS];
};

static int compare_texts(slice_t a, slice_t b) {
    return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.data, b.data, a.size);
}

static int compare_entries(const void *left, const void *right) {
    const entry_t *a = left;
    const entry_t *b = right;
    int order = compare_texts(a->text, b->text);
    return order ? order : (int)(a->index - b->index);
}

static int64_t find(const entries_t *entries, slice_t text) {
    size_t low = 0;
    for (size_t high = entries->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_texts(entries->at[middle].text, text) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool found = low < entries->count && slice_equal(entries->at[low].text, text);
    return found ? entries->at[low].index : OPTFLEET_INST2VEC_UNKNOWN;
}

// Takes up to `size` bytes off `rest`.
static slice_t take(slice_t *rest, size_t size) {
    slice_t head = slice_head(*rest, size);
    *rest = (slice_t){rest->data + head.size, rest->size - head.size};
    return head;
}

static uint32_t take_number(slice_t *rest, size_t bytes) {
    uint32_t little = 0;
    slice_t head = take(rest, bytes);
    memcpy(&little, head.data, head.size);
    return le32toh(little);
}

// A dictionary from text to integer takes only these few of pickle's opcodes.
static void read_dictionary(optfleet_inst2vec_t *inst2vec, slice_t rest) {
    slice_t text = {0};
    buffer_t neutral = {0};
    while (rest.size > 0 && inst2vec->exact.count < ENTRIES) {
        uint32_t opcode = take_number(&rest, 1);
        if (opcode == 'X') {
            text = arena_copy(&inst2vec->texts, take(&rest, take_number(&rest, 4)));
        } else if (opcode == 'K' || opcode == 'M') {
            int64_t index = take_number(&rest, opcode == 'K' ? 1 : 2) % ENTRIES;
            dialect_neutralise(text, &neutral);
            inst2vec->exact.at[inst2vec->exact.count++] = (entry_t){text, index};
            inst2vec->neutral.at[inst2vec->neutral.count++] =
                (entry_t){arena_copy(&inst2vec->texts, buffer_slice(&neutral)), index};
        } else if (opcode == 'q' || opcode == 'r' || opcode == 0x80) {
            take(&rest, opcode == 'r' ? 4 : 1);
        }
    }
    buffer_release(&neutral);
    qsort(inst2vec->exact.at, inst2vec->exact.count, sizeof(entry_t), compare_entries);
    qsort(inst2vec->neutral.at, inst2vec->neutral.count, sizeof(entry_t), compare_entries);
}

static void read_vectors(optfleet_inst2vec_t *inst2vec, slice_t rest) {
    take(&rest, VECTORS_OFFSET);
    for (size_t i = 0; i < NUMBERS; i++) {
        uint32_t bits = take_number(&rest, sizeof bits);
        memcpy(&inst2vec->vectors[i], &bits, sizeof bits);
    }
}

static status_t read_file(optfleet_inst2vec_t *inst2vec, const char *folder, const char *name,
                          void (*read)(optfleet_inst2vec_t *, slice_t), err_t *err) {
    SCOPED_TEXT path = text_format("%s/%s", folder, name);
    SCOPED_BUFFER content = {0};
    TRY(file_read(path, 16 * MIB, &content, err));
    read(inst2vec, buffer_slice(&content));
    return OPTFLEET_OK;
}

status_t optfleet_inst2vec_open(optfleet_inst2vec_t **inst2vec, err_t *error) {
    char *folder = NULL;
    *inst2vec = NULL;
    TRY(optfleet_dataset_folder("inst2vec", &folder, error));
    *inst2vec = memory_new(1, sizeof **inst2vec);
    status_t status = read_file(*inst2vec, folder, "dictionary.pickle", read_dictionary, error);
    if (status == OPTFLEET_OK) {
        status = read_file(*inst2vec, folder, "embeddings.pickle", read_vectors, error);
    }
    if (status != OPTFLEET_OK) {
        optfleet_inst2vec_destroy(inst2vec);
    }
    free(folder);
    return status;
}

void optfleet_inst2vec_destroy(optfleet_inst2vec_t **inst2vec) {
    if (*inst2vec) {
        arena_release(&(*inst2vec)->texts);
        free(*inst2vec);
        *inst2vec = NULL;
    }
}

static int64_t look_up(const optfleet_inst2vec_t *inst2vec, slice_t statement, bool exact) {
    int64_t index = find(&inst2vec->exact, statement);
    if (index == OPTFLEET_INST2VEC_UNKNOWN && !exact) {
        SCOPED_BUFFER neutral = {0};
        dialect_neutralise(statement, &neutral);
        index = find(&inst2vec->neutral, buffer_slice(&neutral));
    }
    return index;
}

size_t optfleet_inst2vec_encode(const optfleet_inst2vec_t *inst2vec,
                                const optfleet_value_t *statements, bool exact, int64_t *indices,
                                size_t capacity) {
    table_t *met = table_new(TABLE_UNLIMITED, NULL); // a few statements make up most of a module
    size_t count = 0;
    for (slice_t rest = {statements->data, statements->bytes}; rest.size > 0; count++) {
        const char *end = memchr(rest.data, '\n', rest.size);
        slice_t statement = take(&rest, end ? (size_t)(end - rest.data) : rest.size);
        take(&rest, 1);
        if (count < capacity) {
            const int64_t *known = table_get(met, statement);
            indices[count] = known ? *known : look_up(inst2vec, statement, exact);
            if (!known) {
                table_put(met, statement, &indices[count], 0);
            }
        }
    }
    table_destroy(&met);
    return count;
}

const float *optfleet_inst2vec_vectors(const optfleet_inst2vec_t *inst2vec) {
    return inst2vec->vectors;
}
