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
    table_t *expected; // by the unoptimised build's blueprint
    bool allow_unconfined;
    uint64_t contests;
    char host[HOST_NAME_SIZE];

    // These go when the scratch folder does.
    sandbox_t *sandbox;
    builder_t *builder;
    desk_t desk;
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
    desk_release(&runner->desk);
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

static conduct_t *find_expected(runner_t *runner, const blueprint_t *reference,
                                const recipe_t *recipe) {
    conduct_t *expected = table_get(runner->expected, TABLE_KEY(*reference));
    if (!expected) {
        expected = memory_new(1, conduct_bytes(recipe));
        table_put(runner->expected, TABLE_KEY(*reference), expected, conduct_bytes(recipe));
    }
    return expected;
}

status_t runner_plan(runner_t *runner, const order_t *order, blueprint_t own, docket_t *docket,
                     err_t *err) {
    *docket = (docket_t){order, table_get(runner->recipes, TABLE_KEY(order->manifest))};
    INVARIANT(docket->recipe);
    TRY(open_site(runner, err));
    own.recipe = order->manifest;
    docket->sides[SIDE_OWN].blueprint = own;
    if (order->mode == MODE_RUN || order->mode == MODE_CHECK) {
        blueprint_t reference = {order->origin, own.recipe, own.codegen_level};
        docket->expected = find_expected(runner, &reference, docket->recipe);
        docket->sides[SIDE_REFERENCE].blueprint =
            docket->expected->known ? (blueprint_t){0} : reference;
        docket->sides[SIDE_RIVAL].blueprint = own;
        docket->sides[SIDE_RIVAL].blueprint.state = order->rival;
    }
    for (size_t i = order->rebuild ? SIDE_OWN + 1 : SIDE_OWN; i < SIDE_COUNT; i++) {
        docket->sides[i].executable = builder_find(runner->builder, &docket->sides[i].blueprint);
    }
    return OPTFLEET_OK;
}

static status_t build_side(runner_t *runner, const site_t *site, side_t *side, bool afresh,
                           err_t *err) {
    if (!afresh && side_needs_bitcode(side)) {
        side->executable = builder_find(runner->builder, &side->blueprint); // as another side
    }
    if (interrupt_asked(site->interrupt)) {
        return err_set(err, OPTFLEET_INTERRUPTED, "cancelled");
    }
    return side_needs_bitcode(side) ? builder_build(runner->builder, site, &side->blueprint,
                                                    side->bitcode, afresh, &side->executable, err)
                                    : OPTFLEET_OK;
}

static status_t build_all(runner_t *runner, const site_t *site, docket_t *docket, trial_t *trial,
                          err_t *err) {
    static const char *const WHOSE[] = {"",
                                        "the build to compare with: ", "the unoptimised build: "};
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        bool afresh = i == SIDE_OWN && docket->order->rebuild;
        int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
        status_t status = build_side(runner, site, &docket->sides[i], afresh, err);
        if (status != OPTFLEET_OK) {
            trial->outcome = OPTFLEET_COMPILE_FAILED;
            return err_set(err, status, "%s%s", WHOSE[i], err->message);
        }
        trial->build_ns += afresh ? (uint64_t)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) : 0;
    }
    return OPTFLEET_OK;
}

static status_t hold_contest(runner_t *runner, const site_t *site, const docket_t *docket,
                             arena_t *arena, trial_t *trial, err_t *err) {
    const order_t *order = docket->order;
    const blueprint_t *own = &docket->sides[SIDE_OWN].blueprint;
    contest_t contest = {
        .own = docket->sides[SIDE_OWN].executable,
        .rival = docket->sides[SIDE_RIVAL].executable,
        .reference = docket->sides[SIDE_REFERENCE].executable,
        .own_is_reference = digest_equal(&own->state, &order->origin) && !own->sanitizer,
        .sanitized = own->sanitizer != SANITIZER_NONE,
        .warmups = order->warmups,
        .runs = order->runs ? order->runs : 1,
        .expected = docket->expected,
    };
    trial->same_binary = contest.rival && digest_equal(&contest.own->id, &contest.rival->id);
    if (trial->same_binary) {
        return OPTFLEET_OK;
    }
    contest.rival_first = contest.rival && runner->contests++ % 2;
    trial->samples.at = arena_new(arena, contest.runs, sizeof(sample_t));
    trial->rival_samples.at = arena_new(arena, contest.runs, sizeof(sample_t));
    if (order->mode == MODE_CHECK) {
        return trial_hold(site, &contest, trial, err);
    }
    trial->own_core =
        cores_reserve(runner->cores, clock_now_ms(), CORE_PATIENCE_MS, site->interrupt);
    status_t status = trial_hold(site, &contest, trial, err);
    cores_release(runner->cores, clock_now_ms());
    return status;
}

status_t runner_carry_out(runner_t *runner, docket_t *docket, arena_t *arena, trial_t *trial,
                          err_t *err) {
    site_t site = {runner->sandbox, &runner->desk, docket->recipe, docket->memory_mb,
                   docket->interrupt};
    *trial = (trial_t){.host = slice_of(runner->host)};
    status_t status = build_all(runner, &site, docket, trial, err);
    if (status == OPTFLEET_OK) {
        trial->binary = docket->sides[SIDE_OWN].executable->id;
    }
    if (status == OPTFLEET_OK && docket->expected) {
        status = hold_contest(runner, &site, docket, arena, trial, err);
    }
    if (status != OPTFLEET_FAILED) {
        return status;
    }
    text_make_line(err->message);
    trial->message = arena_copy(arena, slice_of(err->message));
    return OPTFLEET_OK;
}

void runner_finish(docket_t *docket) {
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        executable_release(&docket->sides[i].executable);
    }
}
