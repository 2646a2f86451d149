#include "common/wire/decode.h"

#include "common/wire/prescan.h"
#include "common/wire/schema.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <math.h>
#include <msgpack.h>

typedef struct {
    arena_t *arena;
    slice_t key; // of the field being read
    err_t *err;
    size_t spent_bytes;
} reader_t;

static status_t unpack(reader_t *reader, const type_t *type, const msgpack_object *from, void *to);

static status_t wrong(const reader_t *reader, const char *wanted) {
    return err_set(reader->err, OPTFLEET_BAD_MESSAGE, "'%.*s' must be %s", SLICE_ARGS(reader->key),
                   wanted);
}

static status_t check_most(const reader_t *reader, const type_t *type, uint64_t amount) {
    if (type->most && amount > type->most) {
        return err_set(reader->err, OPTFLEET_BAD_MESSAGE,
                       "'%.*s' is limited to %" PRIu64 ", and has %" PRIu64,
                       SLICE_ARGS(reader->key), type->most, amount);
    }
    return OPTFLEET_OK;
}

// One byte on the wire can stand for a struct of hundreds, and a key can be repeated.
static status_t spend(reader_t *reader, size_t bytes) {
    reader->spent_bytes += bytes;
    if (reader->spent_bytes > WIRE_MAX_DECODED_BYTES) {
        return err_set(reader->err, OPTFLEET_BAD_MESSAGE,
                       "a frame may take at most %zu MiB to decode; send fewer values at once",
                       WIRE_MAX_DECODED_BYTES / MIB);
    }
    return OPTFLEET_OK;
}

// Strings and binaries share a layout.
static slice_t slice_from(const msgpack_object *from) {
    return (slice_t){from->via.str.size ? from->via.str.ptr : "", from->via.str.size};
}

static status_t unpack_value(const reader_t *reader, const msgpack_object *from, value_t *value) {
    switch (from->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *value = (value_t){.kind = VALUE_INTEGER, .integer = from->via.i64};
        return OPTFLEET_OK;
    case MSGPACK_OBJECT_STR:
        *value = (value_t){.kind = VALUE_TEXT, .data = slice_from(from)};
        return OPTFLEET_OK;
    case MSGPACK_OBJECT_BIN:
        *value = (value_t){.kind = VALUE_BYTES, .data = slice_from(from)};
        return OPTFLEET_OK;
    default:
        return wrong(reader, "integers, strings or binaries");
    }
}

static status_t unpack_real(const reader_t *reader, const msgpack_object *from, double *real) {
    switch (from->type) {
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *real = from->via.f64;
        return OPTFLEET_OK;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *real = (double)from->via.u64;
        return OPTFLEET_OK;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *real = (double)from->via.i64;
        return OPTFLEET_OK;
    default:
        return wrong(reader, "a number");
    }
}

static const char *json_text(const reader_t *reader, const msgpack_object *from) {
    if (from->type != MSGPACK_OBJECT_STR) {
        return "";
    }
    char *text = (char *)arena_copy(reader->arena, slice_from(from)).data;
    text_make_utf8(text);
    return text;
}

static size_t json_bytes(const msgpack_object *from) {
    size_t bytes = 2 * sizeof(cJSON);
    if (from->type == MSGPACK_OBJECT_STR) {
        bytes += 2 * (size_t)from->via.str.size;
    }
    for (size_t i = 0; from->type == MSGPACK_OBJECT_ARRAY && i < from->via.array.size; i++) {
        bytes += json_bytes(&from->via.array.ptr[i]);
    }
    for (size_t i = 0; from->type == MSGPACK_OBJECT_MAP && i < from->via.map.size; i++) {
        bytes += json_bytes(&from->via.map.ptr[i].key) + json_bytes(&from->via.map.ptr[i].val);
    }
    return bytes;
}

static cJSON *unpack_json(const reader_t *reader, const msgpack_object *from) {
    cJSON *json = NULL;
    double number = 0;
    switch (from->type) {
    case MSGPACK_OBJECT_MAP:
        json = cJSON_CreateObject();
        for (size_t i = 0; i < from->via.map.size; i++) {
            const msgpack_object_kv *pair = &from->via.map.ptr[i];
            cJSON_AddItemToObject(json, json_text(reader, &pair->key),
                                  unpack_json(reader, &pair->val));
        }
        return json;
    case MSGPACK_OBJECT_ARRAY:
        json = cJSON_CreateArray();
        for (size_t i = 0; i < from->via.array.size; i++) {
            cJSON_AddItemToArray(json, unpack_json(reader, &from->via.array.ptr[i]));
        }
        return json;
    case MSGPACK_OBJECT_STR:
        return cJSON_CreateString(json_text(reader, from));
    case MSGPACK_OBJECT_BOOLEAN:
        return cJSON_CreateBool(from->via.boolean);
    default:
        return unpack_real(&(reader_t){0}, from, &number) == OPTFLEET_OK
                   ? cJSON_CreateNumber(number)
                   : cJSON_CreateNull();
    }
}

static status_t unpack_map(reader_t *reader, const type_t *type, const msgpack_object *from,
                           char *to) {
    if (from->type != MSGPACK_OBJECT_MAP) {
        return wrong(reader, "a map");
    }
    for (size_t i = 0; i < from->via.map.size; i++) {
        const msgpack_object_kv *pair = &from->via.map.ptr[i];
        if (pair->key.type != MSGPACK_OBJECT_STR) {
            continue;
        }
        const field_t *field = type->fields;
        while (field->type && !slice_equal(field->key, slice_from(&pair->key))) {
            field++;
        }
        if (field->type) {
            reader->key = field->key;
            TRY(unpack(reader, field->type, &pair->val, to + field->offset));
        }
    }
    return OPTFLEET_OK;
}

static status_t unpack_tuple(reader_t *reader, const type_t *type, const msgpack_object *from,
                             char *to) {
    static const msgpack_object NIL = {.type = MSGPACK_OBJECT_NIL};
    if (from->type != MSGPACK_OBJECT_ARRAY) {
        return wrong(reader, "an array of arrays");
    }
    for (size_t i = 0; type->fields[i].type; i++) {
        const field_t *field = &type->fields[i];
        reader->key = field->key;
        TRY(unpack(reader, field->type, i < from->via.array.size ? &from->via.array.ptr[i] : &NIL,
                   to + field->offset));
    }
    return OPTFLEET_OK;
}

static status_t unpack_array(reader_t *reader, const type_t *type, const msgpack_object *from,
                             any_array_t *array) {
    if (from->type != MSGPACK_OBJECT_ARRAY) {
        return wrong(reader, "an array");
    }
    TRY(check_most(reader, type, from->via.array.size));
    slice_t key = reader->key;
    size_t bytes = type->element->bytes;
    TRY(spend(reader, from->via.array.size * bytes));
    array->count = from->via.array.size;
    array->at = arena_new(reader->arena, array->count, bytes);
    for (size_t i = 0; i < array->count; i++) {
        reader->key = key;
        TRY(unpack(reader, type->element, &from->via.array.ptr[i], array->at + i * bytes));
    }
    return OPTFLEET_OK;
}

static int find_name(const char *const *names, slice_t name) {
    int index = 0;
    while (names[index] && !slice_is(name, names[index])) {
        index++;
    }
    return index;
}

static status_t unpack(reader_t *reader, const type_t *type, const msgpack_object *from, void *to) {
    if (from->type == MSGPACK_OBJECT_NIL) {
        if (type->kind == TYPE_REAL) {
            *(double *)to = NAN;
        }
        return OPTFLEET_OK;
    }
    switch (type->kind) {
    case TYPE_UINT:
        if (from->type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
            return wrong(reader, "a non-negative integer");
        }
        *(uint64_t *)to = from->via.u64;
        return check_most(reader, type, from->via.u64);
    case TYPE_BOOL:
        if (from->type != MSGPACK_OBJECT_BOOLEAN) {
            return wrong(reader, "a boolean");
        }
        *(bool *)to = from->via.boolean;
        return OPTFLEET_OK;
    case TYPE_TEXT:
    case TYPE_BYTES:
        if (from->type != (type->kind == TYPE_TEXT ? MSGPACK_OBJECT_STR : MSGPACK_OBJECT_BIN)) {
            return wrong(reader, type->kind == TYPE_TEXT ? "a string" : "a binary");
        }
        *(slice_t *)to = slice_from(from);
        return check_most(reader, type, from->via.str.size);
    case TYPE_DIGEST:
        if (from->type != MSGPACK_OBJECT_BIN || from->via.bin.size != DIGEST_BYTES) {
            return wrong(reader, "a binary of 20 bytes");
        }
        memcpy(to, from->via.bin.ptr, DIGEST_BYTES);
        return OPTFLEET_OK;
    case TYPE_ENUM:
        if (from->type != MSGPACK_OBJECT_STR) {
            return wrong(reader, "a string");
        }
        *(int *)to = find_name(type->names, slice_from(from));
        return OPTFLEET_OK;
    case TYPE_JSON:
        TRY(spend(reader, json_bytes(from)));
        cJSON_Delete(*(cJSON **)to); // the key may be repeated
        *(cJSON **)to = unpack_json(reader, from);
        return OPTFLEET_OK;
    case TYPE_REAL:
        return unpack_real(reader, from, to);
    case TYPE_VALUE:
        return unpack_value(reader, from, to);
    case TYPE_MAP:
        return unpack_map(reader, type, from, to);
    case TYPE_TUPLE:
        return unpack_tuple(reader, type, from, to);
    case TYPE_ARRAY:
        return unpack_array(reader, type, from, to);
    }
    return OPTFLEET_OK;
}

// The first round finds the type, and the second reads that type's fields.
static status_t unpack_message(reader_t *reader, const msgpack_object *root, message_t *message) {
    for (int round = 0; round < 2; round++) {
        type_t type = schema_of_message(message->type);
        TRY(unpack_map(reader, &type, root, (char *)message));
    }
    if (message->type == MESSAGE_NONE) {
        return err_set(reader->err, OPTFLEET_BAD_MESSAGE, "a message needs a 'type'");
    }
    return OPTFLEET_OK;
}

status_t decode_message(slice_t frame, arena_t *arena, message_t *message, err_t *err) {
    *message = (message_t){0};
    TRY(prescan_frame(frame, err));
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t offset = 0;
    reader_t reader = {.arena = arena, .key = slice_of("the message"), .err = err};
    status_t status =
        msgpack_unpack_next(&unpacked, frame.data, frame.size, &offset) == MSGPACK_UNPACK_SUCCESS
            ? unpack_message(&reader, &unpacked.data, message)
            : err_set(err, OPTFLEET_BAD_MESSAGE, "the frame is not MessagePack");
    msgpack_unpacked_destroy(&unpacked);
    return status;
}
