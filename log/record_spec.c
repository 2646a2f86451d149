#include "log/record_spec.h"

static status_t add_space(record_spec_t *spec, slice_t name, err_t *err) {
    recorded_space_t wanted = {0};
    TRY(query_parse(name, &wanted.query, err));
    if (SPACES[wanted.query.space].uncacheable) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%.*s is no function of the state, so it cannot be computed later; attach "
                       "it to steps instead",
                       SLICE_ARGS(query_stem(name)));
    }
    space_t space = wanted.query.space;
    if (wanted.query.baseline) {
        TRY(space_find(name, &space, err));
    }
    query_name_t room;
    text_print(wanted.wire_name.text, QUERY_NAME_SIZE, "%s", query_name(wanted.query, &room).data);
    text_print(wanted.name.text, QUERY_NAME_SIZE, "%s%s", SPACES[space].name,
               query_parameters(wanted.query, space, &room));
    for (size_t i = 0; i < spec->count; i++) {
        if (query_equal(spec->spaces[i].query, wanted.query)) {
            return OPTFLEET_OK;
        }
    }
    if (spec->count == RECORD_SPEC_MOST_SPACES) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "name at most %d spaces",
                       RECORD_SPEC_MOST_SPACES);
    }
    spec->spaces[spec->count++] = wanted;
    return OPTFLEET_OK;
}

status_t record_spec_add(record_spec_t *spec, const char *names, err_t *err) {
    for (const char *at = names; *at; at += *at == ',') {
        slice_t name = {at, strcspn(at, ",")};
        at += name.size;
        if (slice_is(name, "compilergym")) {
            spec->compilergym = true;
        } else if (name.size > 0 && !slice_is(name, "lean")) {
            TRY(add_space(spec, name, err));
        }
    }
    return OPTFLEET_OK;
}

char *record_spec_describe(const record_spec_t *spec) {
    buffer_t text = {0};
    buffer_append_text(&text, spec->compilergym ? "compilergym" : "");
    for (size_t i = 0; i < spec->count; i++) {
        buffer_print(&text, "%s%s", text.size ? "," : "", spec->spaces[i].name.text);
    }
    return text.data;
}
