#include "client/dataset/cbench.h"

#include "client/dataset/install.h"
#include "client/dataset/store.h"
#include "client/util/path.h"
#include "common/os/file.h"

enum { INPUT_SETS = 20, TIMEOUT_MS = 300000 };

// In the arguments, a word with a '#' is an input, with the set's number in that place.
typedef struct {
    const char *name;
    const char *arguments;
    const char *output;
    bool maths;
    unsigned sets; // 0: all
} benchmark_t;

#define STRINGS "office_data/#.txt office_data/#.s.txt output.txt"

static const benchmark_t BENCHMARKS[] = {
    {"bitcount", NULL, .sets = 2},
    {"blowfish", "d office_data/#.benc output.txt 1234567890abcdeffedcba0987654321", "output.txt"},
    {"bzip2", "-d -k -f -c bzip2_data/#.bz2"},
    {"crc32", "telecom_data/#.pcm"},
    {"dijkstra", "network_dijkstra_data/#.dat"},
    {"gsm", "-fps -c telecom_gsm_data/#.au"},
    {"jpeg-c", "-dct int -progressive -outfile output.jpeg consumer_jpeg_data/#.ppm",
     "output.jpeg"},
    {"jpeg-d", "-dct int -outfile output.ppm consumer_jpeg_data/#.jpg", "output.ppm"},
    {"patricia", "network_patricia_data/#.udp"},
    {"qsort", "automotive_qsort_data/#.dat", "sorted_output.dat", true},
    {"sha", "office_data/#.txt"},
    {"stringsearch", STRINGS, "output.txt", true},
    {"stringsearch2", STRINGS, "output.txt", .sets = 1},
    {"susan", "automotive_susan_data/#.pgm output_large.corners.pgm -c", "output_large.corners.pgm",
     true},
    {"tiff2bw", "consumer_tiff_data/#.tif output.tif", "output.tif", true},
    {"tiff2rgba", "consumer_tiff_data/#.tif output.tif", "output.tif", true},
    {"tiffdither", "consumer_tiff_data/#.bw.tif out.tif", "out.tif", true},
    {"tiffmedian", "consumer_tiff_data/#.nocomp.tif output.tif", "output.tif", true},
};

static const benchmark_t *find_benchmark(const char *member) {
    for (size_t i = 0; i < COUNT_OF(BENCHMARKS); i++) {
        if (slice_is((slice_t){member, strcspn(member, "?#")}, BENCHMARKS[i].name)) {
            return &BENCHMARKS[i];
        }
    }
    return NULL;
}

bool cbench_lacks_data(const char *name) {
    const char *member = strstr(name, CBENCH_DATASET "/");
    return member && find_benchmark(member + strlen(CBENCH_DATASET "/"));
}

// CompilerGym keeps the inputs two folders above its programs.
static status_t find_data(const char *programs, bool install, plan_t *plan, char **data,
                          err_t *err) {
    const entry_t *entry = catalog_find(slice_of(CBENCH_DATA));
    char *marker = path_join(programs, "../../" CBENCH_DATA "/runtime_data/unpacked");
    *data = path_exists(marker) ? file_folder_of(marker) : NULL;
    free(marker);
    optfleet_install_options_t options = {.size = sizeof options,
                                          .interrupt = plan->interrupt.check,
                                          .interrupt_context = plan->interrupt.context};
    TRY(install && !*data ? install_dataset(entry, &options, err) : OPTFLEET_OK);
    SCOPED_TEXT folder = *data ? NULL : store_find(entry, NULL);
    *data = folder ? path_join(folder, entry->prefix) : *data;
    return OPTFLEET_OK;
}

static status_t add_input(manifest_t *manifest, const char *name, slice_t content, err_t *err) {
    manifest->inputs[manifest->input_count++] =
        (blob_t){.name = slice_of(text_copy(slice_of(name)))};
    return manifest_fill(manifest, name, content, err);
}

static status_t add_argument(manifest_t *manifest, slice_t word, unsigned set, const char *data,
                             err_t *err) {
    const char *mark = memchr(word.data, '#', word.size);
    if (!mark) {
        argv_add(&manifest->args, "%.*s", SLICE_ARGS(word));
        return OPTFLEET_OK;
    }
    int before = (int)(mark - word.data);
    argv_add(&manifest->args, "%.*s%u%.*s", before, word.data, set + 1, (int)word.size - before - 1,
             mark + 1);
    const char *name = manifest->args.words[manifest->args.count - 1];
    SCOPED_TEXT path = path_join(data, name);
    SCOPED_BUFFER content = {0};
    TRY(file_read(path, MANIFEST_MAX_INPUT_BYTES, &content, err));
    return add_input(manifest, name, buffer_slice(&content), err);
}

static status_t describe(manifest_t *manifest, const benchmark_t *benchmark, unsigned set,
                         const char *data, err_t *err) {
    enum { MOST_INPUTS = 3 };
    manifest->inputs = memory_new(MOST_INPUTS, sizeof *manifest->inputs);
    manifest->timeout_ms = TIMEOUT_MS;
    manifest->ignore_stdout = strcmp(benchmark->name, "sha") == 0; // it differs from run to run
    if (benchmark->maths) {
        argv_add(&manifest->ldflags, "-lm");
    }
    if (benchmark->output) {
        argv_add(&manifest->outputs, "%s", benchmark->output);
    }
    const char *at = benchmark->arguments ? benchmark->arguments : set ? "512" : "1125000";
    for (; *at; at += strspn(at, " ")) {
        slice_t word = {at, strcspn(at, " ")};
        TRY(add_argument(manifest, word, set, data, err));
        at += word.size;
    }
    return add_input(manifest, "_finfo_dataset", slice_of("1\n"), err); // how often it repeats
}

static status_t read_set(const char *given, const benchmark_t *benchmark, unsigned *set,
                         err_t *err) {
    unsigned sets = benchmark->sets ? benchmark->sets : INPUT_SETS;
    size_t digits = strspn(given, "0123456789");
    *set = digits > 0 && digits < 4 && strchr("&#", given[digits])
               ? (unsigned)strtoul(given, NULL, 10)
               : sets;
    return *set < sets
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT, "%s takes dataset=0 to %u, not '%.40s'",
                         benchmark->name, sets - 1, given);
}

status_t cbench_plan(const char *member, const char *folder, plan_t *plan, err_t *err) {
    const benchmark_t *benchmark = find_benchmark(member);
    const char *chosen = strstr(member, "?dataset=");
    unsigned set = 0;
    char *data = NULL;
    if (!benchmark) {
        return OPTFLEET_OK;
    }
    TRY(chosen ? read_set(chosen + strlen("?dataset="), benchmark, &set, err) : OPTFLEET_OK);
    TRY(find_data(folder, chosen && benchmark->arguments, plan, &data, err));
    if (!data && benchmark->arguments) {
        return OPTFLEET_OK;
    }
    manifest_t *manifest = manifest_new();
    status_t status = describe(manifest, benchmark, set, data, err);
    free(data);
    status = status == OPTFLEET_OK ? plan_set_manifest(plan, &manifest, err) : status;
    manifest_destroy(&manifest);
    return status;
}
