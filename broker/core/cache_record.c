#include "broker/core/cache_record.h"

void cache_record_write(buffer_t *stream, cache_record_t record, slice_t tail) {
    slice_t head = record.value;
    record.value.size += tail.size;
    buffer_append(stream, &record, sizeof record);
    buffer_append(stream, record.name.data, record.name.size);
    buffer_append(stream, head.data, head.size);
    buffer_append(stream, tail.data, tail.size);
}

bool cache_record_read(slice_t *stream, cache_record_t *record) {
    if (stream->size < sizeof *record) {
        return false;
    }
    memcpy(record, stream->data, sizeof *record);
    size_t bytes = sizeof *record + record->name.size + record->value.size;
    if (stream->size < bytes) {
        return false;
    }
    record->name.data = stream->data + sizeof *record;
    record->value.data = record->name.data + record->name.size;
    *stream = (slice_t){stream->data + bytes, stream->size - bytes};
    return true;
}

void cache_record_keep_rest(buffer_t *stream, slice_t rest) {
    if (rest.size < stream->size) {
        memmove(stream->data, rest.data, rest.size);
        stream->size = rest.size;
    }
}
