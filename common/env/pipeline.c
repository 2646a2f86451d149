#include "common/env/pipeline.h"

enum { QUOTE_BYTES = 100 };

// Prefixes of the passes that print, draw, read or write files, or add debug info.
static const char *const REFUSED[] = {
    "aa-eval",
    "check-debugify",
    "count-visits",
    "ctx-instr-",
    "ctx-prof-",
    "debugify",
    "dot-",
    "extract-blocks",
    "func-properties-stats",
    "function-import",
    "helloworld",
    "inliner-ml-advisor",
    "insert-gcov-profiling",
    "instcount",
    "kernel-info",
    "lint",
    "memprof-use",
    "pa-eval",
    "pgo-instr-use",
    "print",
    "rewrite-symbols",
    "sample-profile",
    "view-",
};

static bool is_separator(char c) {
    return c == ',' || c == '(' || c == ')';
}

bool pipeline_next(slice_t pipeline, size_t *at, pass_t *pass) {
    while (*at < pipeline.size && is_separator(pipeline.data[*at])) {
        ++*at;
    }
    size_t start = *at;
    while (*at < pipeline.size && !is_separator(pipeline.data[*at])) {
        ++*at;
    }
    if (*at == start) {
        return false;
    }
    const char *name = pipeline.data + start;
    const char *open = memchr(name, '<', *at - start);
    pass->name = (slice_t){name, open ? (size_t)(open - name) : *at - start};
    pass->parameters = (slice_t){name + pass->name.size, *at - start - pass->name.size};
    return true;
}

bool pipeline_next_element(slice_t pipeline, size_t *at, slice_t *element) {
    size_t end = *at;
    for (int depth = 0; end < pipeline.size && (pipeline.data[end] != ',' || depth > 0); end++) {
        depth += (pipeline.data[end] == '(') - (pipeline.data[end] == ')');
    }
    *element = (slice_t){pipeline.data + *at, end - *at};
    *at = end + (end < pipeline.size);
    return element->size > 0;
}

bool pipeline_next_parameter(slice_t element, size_t *at, slice_t *parameter) {
    while (*at < element.size && !strchr("<;>(", element.data[*at])) {
        ++*at;
    }
    if (*at == element.size || !strchr("<;", element.data[*at])) {
        return false;
    }
    size_t start = ++*at;
    while (*at < element.size && !strchr(";>(", element.data[*at])) {
        ++*at;
    }
    *parameter = (slice_t){element.data + start, *at - start};
    return true;
}

slice_t pipeline_inside(slice_t element) {
    const char *open = memchr(element.data, '(', element.size);
    size_t start = open ? (size_t)(open - element.data) + 1 : element.size;
    return (slice_t){element.data + start, start < element.size ? element.size - start - 1 : 0};
}

status_t pipeline_fault(slice_t pipeline, size_t at, const char *fault, err_t *err) {
    size_t from = at > QUOTE_BYTES ? at - QUOTE_BYTES / 2 : 0;
    slice_t quote = slice_head((slice_t){pipeline.data + from, pipeline.size - from}, QUOTE_BYTES);
    return err_set(err, OPTFLEET_BAD_ACTION, "column %zu of '%s%.*s%s': %s", at + 1,
                   from ? "..." : "", SLICE_ARGS(quote),
                   from + quote.size < pipeline.size ? "..." : "", fault);
}

// What is wrong with the character `c` after `before`, at `depth` open brackets; null if nothing.
static const char *syntax_fault(char before, char c, size_t depth) {
    if (c <= ' ' || c > '~') {
        return "a pipeline holds only ASCII and no blanks; separate passes with commas";
    }
    if (is_separator(c) && (before == ',' || before == '(')) {
        return "a pass name is missing here";
    }
    if (before == ')' && c != ',' && c != ')') {
        return "a comma is missing here";
    }
    if (c == ')' && depth == 0) {
        return "this ')' closes nothing";
    }
    return c == '(' && depth == PIPELINE_MAX_DEPTH ? "passes nest more than 32 deep" : NULL;
}

static status_t check_syntax(slice_t pipeline, err_t *err) {
    size_t opened[PIPELINE_MAX_DEPTH] = {0};
    size_t depth = 0;
    char before = ',';
    for (size_t at = 0; at < pipeline.size; at++) {
        char c = pipeline.data[at];
        const char *fault = syntax_fault(before, c, depth);
        if (fault) {
            return pipeline_fault(pipeline, at, fault, err);
        }
        if (c == '(') {
            opened[depth++] = at;
        } else if (c == ')') {
            depth--;
        }
        before = c;
    }
    if (depth > 0) {
        return pipeline_fault(pipeline, opened[depth - 1], "this '(' is never closed", err);
    }
    return before == ',' ? pipeline_fault(pipeline, pipeline.size, "a pass name is missing", err)
                         : OPTFLEET_OK;
}

static const char *pass_fault(const pass_t *pass) {
    slice_t parameters = pass->parameters;
    bool refused = memmem(parameters.data, parameters.size, "filename=", strlen("filename="));
    for (size_t i = 0; i < COUNT_OF(REFUSED) && !refused; i++) {
        refused = slice_starts_with(pass->name, REFUSED[i]);
    }
    if (refused) {
        return "this pass prints, draws or names files, so workers refuse it";
    }
    if (parameters.size > 0 && parameters.data[parameters.size - 1] != '>') {
        return "this pass's parameters lack their '>'; separate parameters with ';'";
    }
    return NULL;
}

status_t pipeline_check(slice_t pipeline, err_t *err) {
    if (pipeline.size == 0 || pipeline.size > PIPELINE_MAX_BYTES) {
        return err_set(err, OPTFLEET_BAD_ACTION, "an action has 1 to %d bytes, not %zu",
                       PIPELINE_MAX_BYTES, pipeline.size);
    }
    TRY(check_syntax(pipeline, err));
    pass_t pass;
    for (size_t at = 0; pipeline_next(pipeline, &at, &pass);) {
        const char *fault = pass_fault(&pass);
        if (fault) {
            return pipeline_fault(pipeline, (size_t)(pass.name.data - pipeline.data), fault, err);
        }
    }
    return OPTFLEET_OK;
}
