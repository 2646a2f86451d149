// A log's cells as JSON and as CSV. Reals keep every bit.
#ifndef LOG_FORMAT_H
#define LOG_FORMAT_H

#include "common/base/memory.h"
#include "log/reader.h"

typedef enum { FORMAT_JSON, FORMAT_CSV } format_t;

void format_integer(buffer_t *out, int64_t integer);
void format_text(buffer_t *out, format_t format, slice_t text);

#define FORMAT_RESULTS_HEADER "benchmark,reward,walltime,commandline\n"

// A line of CompilerGym's results file. A NaN `reward` is left empty.
void format_result(buffer_t *out, slice_t benchmark, double reward, double seconds, slice_t flags);

// A blob is taken for float64 values.
void format_cell(buffer_t *out, format_t format, sqlite3_stmt *query, int column);

// The first `count` columns, with commas between them: JSON members, or CSV fields.
void format_cells(buffer_t *out, format_t format, sqlite3_stmt *query, int count);

// A packed vector's values, with `gap` between them.
void format_vector(buffer_t *out, slice_t packed, const char *gap);

#endif
