#include "worker/run/runner.h"

#include "common/base/table.h"
#include "common/os/clock.h"
#include "common/os/host.h"
#include "worker/run/confine.h"

enum { CORE_PATIENCE_MS = 120000 };
#define EXPECTED_KEPT_BYTES (4 * MIB)

struct runner {
    codegen_t *codegen;
    cores_t *cores;
    size_t limit_bytes;
    table_t *recipes;
    table_t *expected; // by the unoptimised build's build key
    bool allow_unconfined;
    uint64_t contests;
    char host[HOST_NAME_SIZE];

    // These go when the scratch folder does.
    sandbox_t *sandbox;
    builder_t *builder;
    workdir_t workdir;
};

static void destroy_recipe(void *recipe) {
    recipe_release(recipe);
    free(recipe);
}

runner_t *runner_new(codegen_t *codegen, cores_t *cores, size_t limit_bytes,
                     bool allow_unconfined) {
    runner_t *runner = memory_new(1, sizeof *runner);
    *runner = (runner_t){codegen,
                         cores,
                         limit_bytes,
                         table_new(limit_bytes / 2, destroy_recipe),
                         table_new(EXPECTED_KEPT_BYTES, free),
                         allow_unconfined};
    host_name(runner->host);
    return runner;
}

static void close_site(runner_t *runner) {
    builder_destroy(&runner->builder);
    workdir_release(&runner->workdir);
    sandbox_close(&runner->sandbox);
}

void runner_destroy(runner_t **runner) {
    if (*runner) {
        close_site(*runner);
        table_destroy(&(*runner)->recipes);
        table_destroy(&(*runner)->expected);
        free(*runner);
        *runner = NULL;
    }
}

status_t runner_admit(runner_t *runner, const order_t *order, bool *held, err_t *err) {
    *held = table_get(runner->recipes, TABLE_KEY(order->manifest)) != NULL;
    if (*held || order->files.count == 0) {
        return OPTFLEET_OK;
    }
    recipe_t *recipe = memory_new(1, sizeof *recipe);
    status_t status =
        recipe_read(&order->manifest, order->files.at, order->files.count, recipe, err);
    *held = status == OPTFLEET_OK;
    if (*held) {
        table_put(runner->recipes, TABLE_KEY(order->manifest), recipe, recipe->bytes);
    } else {
        destroy_recipe(recipe);
    }
    return status;
}

static status_t open_site(runner_t *runner, err_t *err) {
    if (runner->sandbox && sandbox_is_sound(runner->sandbox)) {
        return OPTFLEET_OK;
    }
    close_site(runner);
    if (!runner->allow_unconfined && !confine_is_possible()) {
        return err_set(
            err, OPTFLEET_SYSTEM,
            "the worker on %s will not link or run programs, since without Landlock and "
            "seccomp they could read and write its user's files; use Linux 5.13 or later "
            "with both enabled, or start the worker with --" CONFINE_FLAG,
            runner->host);
    }
    TRY(sandbox_open(&runner->sandbox, err));
    runner->builder = builder_new(runner->codegen, runner->limit_bytes / 2);
    return OPTFLEET_OK;
}

static run_output_t *find_expected(runner_t *runner, const build_key_t *reference,
                                   const recipe_t *recipe) {
    run_output_t *expected = table_get(runner->expected, TABLE_KEY(*reference));
    if (!expected) {
        expected = memory_new(1, run_output_bytes(recipe));
        table_put(runner->expected, TABLE_KEY(*reference), expected, run_output_bytes(recipe));
    }
    return expected;
}

status_t runner_plan(runner_t *runner, const order_t *order, build_key_t own, run_plan_t *run_plan,
                     err_t *err) {
    *run_plan = (run_plan_t){order, table_get(runner->recipes, TABLE_KEY(order->manifest))};
    INVARIANT(run_plan->recipe);
    TRY(open_site(runner, err));
    own.recipe = order->manifest;
    run_plan->sides[SIDE_OWN].build_key = own;
    if (order->mode == MODE_RUN || order->mode == MODE_CHECK) {
        build_key_t reference = {order->origin, own.recipe, own.codegen_level};
        run_plan->expected = find_expected(runner, &reference, run_plan->recipe);
        run_plan->sides[SIDE_REFERENCE].build_key =
            run_plan->expected->known ? (build_key_t){0} : reference;
        run_plan->sides[SIDE_RIVAL].build_key = own;
        run_plan->sides[SIDE_RIVAL].build_key.state = order->rival;
    }
    for (size_t i = order->rebuild ? SIDE_OWN + 1 : SIDE_OWN; i < SIDE_COUNT; i++) {
        run_plan->sides[i].executable =
            builder_find(runner->builder, &run_plan->sides[i].build_key);
    }
    return OPTFLEET_OK;
}

static status_t build_side(runner_t *runner, const site_t *site, side_t *side, bool afresh,
                           err_t *err) {
    if (!afresh && side_needs_bitcode(side)) {
        side->executable = builder_find(runner->builder, &side->build_key); // as another side
    }
    if (interrupt_asked(site->interrupt)) {
        return err_set(err, OPTFLEET_INTERRUPTED, "cancelled");
    }
    return side_needs_bitcode(side) ? builder_build(runner->builder, site, &side->build_key,
                                                    side->bitcode, afresh, &side->executable, err)
                                    : OPTFLEET_OK;
}

static status_t build_all(runner_t *runner, const site_t *site, run_plan_t *run_plan,
                          trial_t *trial, err_t *err) {
    static const char *const WHOSE[] = {"",
                                        "the build to compare with: ", "the unoptimised build: "};
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        bool afresh = i == SIDE_OWN && run_plan->order->rebuild;
        int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
        status_t status = build_side(runner, site, &run_plan->sides[i], afresh, err);
        if (status != OPTFLEET_OK) {
            trial->outcome = OPTFLEET_COMPILE_FAILED;
            return err_set(err, status, "%s%s", WHOSE[i], err->message);
        }
        trial->build_ns += afresh ? (uint64_t)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) : 0;
    }
    return OPTFLEET_OK;
}

static status_t hold_run_config(runner_t *runner, const site_t *site, const run_plan_t *run_plan,
                                arena_t *arena, trial_t *trial, err_t *err) {
    const order_t *order = run_plan->order;
    const build_key_t *own = &run_plan->sides[SIDE_OWN].build_key;
    run_config_t run_config = {
        .own = run_plan->sides[SIDE_OWN].executable,
        .rival = run_plan->sides[SIDE_RIVAL].executable,
        .reference = run_plan->sides[SIDE_REFERENCE].executable,
        .own_is_reference = digest_equal(&own->state, &order->origin) && !own->sanitizer,
        .sanitized = own->sanitizer != SANITIZER_NONE,
        .warmups = order->warmups,
        .runs = order->runs ? order->runs : 1,
        .expected = run_plan->expected,
    };
    trial->same_binary =
        run_config.rival && digest_equal(&run_config.own->id, &run_config.rival->id);
    if (trial->same_binary) {
        return OPTFLEET_OK;
    }
    run_config.rival_first = run_config.rival && runner->contests++ % 2;
    trial->samples.at = arena_new(arena, run_config.runs, sizeof(sample_t));
    trial->rival_samples.at = arena_new(arena, run_config.runs, sizeof(sample_t));
    if (order->mode == MODE_CHECK) {
        return trial_run(site, &run_config, trial, err);
    }
    trial->own_core =
        cores_reserve(runner->cores, clock_now_ms(), CORE_PATIENCE_MS, site->interrupt);
    status_t status = trial_run(site, &run_config, trial, err);
    cores_release(runner->cores, clock_now_ms());
    return status;
}

status_t runner_carry_out(runner_t *runner, run_plan_t *run_plan, arena_t *arena, trial_t *trial,
                          err_t *err) {
    site_t site = {runner->sandbox, &runner->workdir, run_plan->recipe, run_plan->memory_mb,
                   run_plan->interrupt};
    *trial = (trial_t){.host = slice_of(runner->host)};
    status_t status = build_all(runner, &site, run_plan, trial, err);
    if (status == OPTFLEET_OK) {
        trial->binary = run_plan->sides[SIDE_OWN].executable->id;
    }
    if (status == OPTFLEET_OK && run_plan->expected) {
        status = hold_run_config(runner, &site, run_plan, arena, trial, err);
    }
    if (status != OPTFLEET_FAILED) {
        return status;
    }
    text_make_line(err->message);
    trial->message = arena_copy(arena, slice_of(err->message));
    return OPTFLEET_OK;
}

void runner_finish(run_plan_t *run_plan) {
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        executable_release(&run_plan->sides[i].executable);
    }
}
