// The queries that commands run with reader_query(). Columns' names are keys of their output.
#ifndef LOG_QUERIES_H
#define LOG_QUERIES_H

// ---- Places in a log. The first four columns are a state_ref_t.

// For each program, the earliest of the rows with the fewest instructions, or else its start. Then
// come `instructions` and `episode_id`.
extern const char QUERY_BEST[];

extern const char QUERY_EPISODE_ENDS[];

// The row at a cursor. Then come the space and the data of its next state's vector.
extern const char QUERY_STEP_AT[];

// ---- Summaries

extern const char QUERY_FINGERPRINTS[];
extern const char QUERY_TOTALS[];
extern const char QUERY_PASSES[];

// These give a name and a count.
extern const char QUERY_FINGERPRINT_COUNTS[];
extern const char QUERY_OUTCOME_COUNTS[];
extern const char QUERY_OBSERVATION_COUNTS[];
extern const char QUERY_TAG_COUNTS[];

// ---- One integer

extern const char QUERY_LAST_EPISODE[];
extern const char QUERY_LONGEST_EPISODE_ID[];
extern const char QUERY_LONGEST_URI[];
extern const char QUERY_LONGEST_ACTION[];

// After one cursor, and up to another.
extern const char QUERY_ROWS_BETWEEN[];

// ---- Observations, for logger/record/backfill.c

// These give a value and a message: by state and space, and by a vector's id and space.
extern const char QUERY_RECORDED[];
extern const char QUERY_VECTOR[];

// These take a range of ids, and have the same columns.
extern const char QUERY_STARTS_BETWEEN[];
extern const char QUERY_STEPS_BETWEEN[];

// ---- CompilerGym's tables

extern const char QUERY_COMPILERGYM_TOTALS[];
extern const char QUERY_COMPILERGYM_BEST[];
extern const char QUERY_COMPILERGYM_ROWS[];

// The sequences that no other extends.
extern const char QUERY_COMPILERGYM_ENDS[];

extern const char QUERY_COMPILERGYM_HAS_STATE[];

#endif
