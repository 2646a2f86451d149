#include "common/env/arrays.h"

#include <endian.h>

typedef struct {
    char name[ARRAY_NAME_BYTES];
    uint32_t element_bytes;
    uint32_t bytes;
} head_t;

void arrays_add(buffer_t *arrays, const char *name, size_t element_bytes, slice_t data) {
    head_t head = {{0}, htole32((uint32_t)element_bytes), htole32((uint32_t)data.size)};
    text_print(head.name, sizeof head.name, "%s", name);
    buffer_append(arrays, &head, sizeof head);
    buffer_append(arrays, data.data, data.size);
}

static size_t narrowest(const column_t *column) {
    int32_t bits = 0;
    for (size_t i = 0; i < column->count; i++) {
        bits |= column->at[i] < 0 ? ~column->at[i] : column->at[i];
    }
    if (bits <= INT8_MAX) {
        return sizeof(int8_t);
    }
    return bits <= INT16_MAX ? sizeof(int16_t) : sizeof(int32_t);
}

void arrays_add_column(buffer_t *arrays, const char *name, column_t *column) {
    size_t width = narrowest(column);
    char *packed = (char *)column->at;
    for (size_t i = 0, count = column->count; i < count; i++) {
        // What this writes past the element's width has been read, and will be overwritten.
        uint32_t little = htole32((uint32_t)column->at[i]);
        memcpy(packed + i * width, &little, sizeof little);
    }
    arrays_add(arrays, name, width, (slice_t){packed, column->count * width});
    free(column->at);
    *column = (column_t){0};
}

bool arrays_next(slice_t *rest, array_t *array) {
    head_t head;
    if (rest->size < sizeof head) {
        return false;
    }
    memcpy(&head, rest->data, sizeof head);
    size_t element_bytes = le32toh(head.element_bytes);
    slice_t data = {rest->data + sizeof head, le32toh(head.bytes)};
    if (data.size > rest->size - sizeof head) {
        return false;
    }
    bool numbers =
        element_bytes == 1 || element_bytes == 2 || element_bytes == 4 || element_bytes == 8;
    bool texts = element_bytes == 0 && (data.size == 0 || data.data[data.size - 1] == '\0');
    *array = (array_t){{rest->data, strnlen(head.name, sizeof head.name)}, element_bytes, data};
    *rest = (slice_t){data.data + data.size, rest->size - sizeof head - data.size};
    return numbers || texts;
}

array_t arrays_find(slice_t arrays, const char *name) {
    for (array_t array; arrays_next(&arrays, &array);) {
        if (slice_is(array.name, name)) {
            return array;
        }
    }
    return (array_t){0};
}

size_t array_count(array_t array) {
    return array.element_bytes ? array.data.size / array.element_bytes : 0;
}

int64_t array_number(array_t array, size_t index) {
    if (index >= array_count(array)) {
        return 0;
    }
    uint64_t little = 0;
    memcpy(&little, array.data.data + index * array.element_bytes, array.element_bytes);
    uint64_t sign = (uint64_t)1 << (8 * array.element_bytes - 1);
    return (int64_t)((le64toh(little) ^ sign) - sign);
}
