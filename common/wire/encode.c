#include "common/wire/encode.h"

#include "common/wire/schema.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <msgpack.h>

enum { BATCH_FULL_COUNT = 4096, BATCH_FULL_BYTES = 512 * 1024 };

static void pack(msgpack_packer *packer, const type_t *type, const void *from);

static int write_bytes(void *buffer, const char *data, size_t size) {
    buffer_append(buffer, data, size);
    return 0;
}

static void pack_text(msgpack_packer *packer, slice_t text) {
    msgpack_pack_str_with_body(packer, text.data, text.size);
}

static void pack_value(msgpack_packer *packer, const value_t *value) {
    switch (value->kind) {
    case VALUE_NONE:
        msgpack_pack_nil(packer);
        break;
    case VALUE_INTEGER:
        msgpack_pack_int64(packer, value->integer);
        break;
    case VALUE_TEXT:
        pack_text(packer, value->data);
        break;
    case VALUE_BYTES:
        msgpack_pack_bin_with_body(packer, value->data.data, value->data.size);
        break;
    }
}

static void pack_json(msgpack_packer *packer, const cJSON *json) {
    if (cJSON_IsObject(json) || cJSON_IsArray(json)) {
        size_t count = (size_t)cJSON_GetArraySize(json);
        cJSON_IsObject(json) ? msgpack_pack_map(packer, count) : msgpack_pack_array(packer, count);
        for (const cJSON *child = json->child; child; child = child->next) {
            if (cJSON_IsObject(json)) {
                pack_text(packer, slice_of(child->string));
            }
            pack_json(packer, child);
        }
    } else if (cJSON_IsString(json)) {
        pack_text(packer, slice_of(json->valuestring));
    } else if (cJSON_IsNumber(json)) {
        double number = json->valuedouble;
        bool whole = fabs(number) < 0x1p53 && number == floor(number);
        whole ? msgpack_pack_int64(packer, (int64_t)number) : msgpack_pack_double(packer, number);
    } else if (cJSON_IsBool(json)) {
        cJSON_IsTrue(json) ? msgpack_pack_true(packer) : msgpack_pack_false(packer);
    } else {
        msgpack_pack_nil(packer);
    }
}

static bool is_absent(const type_t *type, const void *from) {
    switch (type->kind) {
    case TYPE_UINT:
        return *(const uint64_t *)from == 0;
    case TYPE_BOOL:
        return !*(const bool *)from;
    case TYPE_TEXT:
    case TYPE_BYTES:
        return !((const slice_t *)from)->data;
    case TYPE_DIGEST:
        return !digest_is_set(from);
    case TYPE_ENUM:
        return *(const int *)from == 0;
    case TYPE_ARRAY:
        return ((const any_array_t *)from)->count == 0;
    case TYPE_MAP:
        for (const field_t *field = type->fields; field->type; field++) {
            if (!is_absent(field->type, (const char *)from + field->offset)) {
                return false;
            }
        }
        return true;
    default:
        return false;
    }
}

static void pack_map(msgpack_packer *packer, const type_t *type, const char *from,
                     const batch_t *batches) {
    // No struct has more than 15 fields, so the header is one byte that can be counted up in place.
    buffer_t *buffer = packer->data;
    size_t header_at = buffer->size;
    msgpack_pack_map(packer, 0);
    for (const field_t *field = type->fields; field->type; field++) {
        bool batched = batches && field->type->kind == TYPE_ARRAY;
        if (!batched && is_absent(field->type, from + field->offset)) {
            continue;
        }
        INVARIANT((buffer->data[header_at] & 15) < 15);
        buffer->data[header_at]++;
        pack_text(packer, field->key);
        if (batched) {
            msgpack_pack_array(packer, batches->count);
            buffer_append(buffer, buffer_slice(&batches->encoded).data, batches->encoded.size);
            batches++;
        } else {
            pack(packer, field->type, from + field->offset);
        }
    }
}

static void pack_tuple(msgpack_packer *packer, const type_t *type, const char *from) {
    size_t count = 0;
    while (type->fields[count].type) {
        count++;
    }
    msgpack_pack_array(packer, count);
    for (const field_t *field = type->fields; field->type; field++) {
        if (field->type->kind != TYPE_UINT && is_absent(field->type, from + field->offset)) {
            msgpack_pack_nil(packer);
        } else {
            pack(packer, field->type, from + field->offset);
        }
    }
}

static void pack_array(msgpack_packer *packer, const type_t *element, const any_array_t *array) {
    msgpack_pack_array(packer, array->count);
    for (size_t i = 0; i < array->count; i++) {
        pack(packer, element, array->at + i * element->bytes);
    }
}

static void pack(msgpack_packer *packer, const type_t *type, const void *from) {
    const slice_t *slice = from;
    const char *name = NULL;
    switch (type->kind) {
    case TYPE_UINT:
        msgpack_pack_uint64(packer, *(const uint64_t *)from);
        break;
    case TYPE_BOOL:
        *(const bool *)from ? msgpack_pack_true(packer) : msgpack_pack_false(packer);
        break;
    case TYPE_REAL:
        isnan(*(const double *)from) ? msgpack_pack_nil(packer)
                                     : msgpack_pack_double(packer, *(const double *)from);
        break;
    case TYPE_TEXT:
        pack_text(packer, *slice);
        break;
    case TYPE_BYTES:
        msgpack_pack_bin_with_body(packer, slice->data, slice->size);
        break;
    case TYPE_DIGEST:
        msgpack_pack_bin_with_body(packer, from, DIGEST_BYTES);
        break;
    case TYPE_ENUM:
        name = type->names[*(const int *)from];
        pack_text(packer, slice_of(name ? name : "unknown"));
        break;
    case TYPE_VALUE:
        pack_value(packer, from);
        break;
    case TYPE_JSON:
        pack_json(packer, *(const cJSON *const *)from);
        break;
    case TYPE_MAP:
        pack_map(packer, type, from, NULL);
        break;
    case TYPE_TUPLE:
        pack_tuple(packer, type, from);
        break;
    case TYPE_ARRAY:
        pack_array(packer, type->element, from);
        break;
    }
}

void encode_batched(buffer_t *frame, const message_t *message, const batch_t *batches) {
    type_t type = schema_of_message(message->type);
    pack_map(&(msgpack_packer){frame, write_bytes}, &type, (const char *)message, batches);
}

void encode_message(buffer_t *frame, const message_t *message) {
    encode_batched(frame, message, NULL);
}

static void batch_add(batch_t *batch, const type_t *type, const void *element) {
    pack(&(msgpack_packer){&batch->encoded, write_bytes}, type, element);
    batch->count++;
}

void batch_add_item(batch_t *batch, const item_t *item) {
    batch_add(batch, &SCHEMA_ITEM, item);
}

void batch_add_result(batch_t *batch, const result_t *result) {
    batch_add(batch, &SCHEMA_RESULT, result);
}

void batch_add_episode(batch_t *batch, const episode_t *episode) {
    batch_add(batch, &SCHEMA_EPISODE, episode);
}

void batch_add_row(batch_t *batch, const row_t *row) {
    batch_add(batch, &SCHEMA_ROW, row);
}

void batch_add_note(batch_t *batch, const note_t *note) {
    batch_add(batch, &SCHEMA_NOTE, note);
}

void batch_add_listing(batch_t *batch, const listing_t *listing) {
    batch_add(batch, &SCHEMA_LISTING, listing);
}

void batch_add_blob(batch_t *batch, const blob_t *blob) {
    batch_add(batch, &SCHEMA_FILE, blob);
}

bool batch_is_full(const batch_t *batch) {
    return batch->count >= BATCH_FULL_COUNT || batch->encoded.size >= BATCH_FULL_BYTES;
}

void batch_clear(batch_t *batch) {
    if (batch->encoded.capacity > 4 * BATCH_FULL_BYTES) {
        buffer_release(&batch->encoded);
    }
    batch->encoded.size = 0;
    batch->count = 0;
}
