#include "host/sweep/flatness.h"
#include "host/base/files.h"
#include "host/report/report.h"
#include "host/report/save.h"
#include "host/report/tables.h"
#include "tools/cli/output.h"

/* The rise at both ends of the slice. */
static void add_row(rap_study *study, rap_table *table, const rap_run *run, json_t *curve)
{
    json_t *points = json_object_get(curve, "points");
    rap_table_add(study, table, study->index ? rap_run_title(study, run) : run->path);
    for (size_t end = 0; end < 2; end++) {
        json_t *point = json_array_get(points, end * (json_array_size(points) - 1));
        rap_table_add(study, table,
                      rap_say(study, "%.3f", json_number_value(json_object_get(point, "rise"))));
    }
}

static bool run(const cli_arguments *arguments, rap_error *error)
{
    const rap_slice *slice = (const rap_slice *)&arguments->own;
    rap_config config;
    if (arguments->output && !rap_has_extension(arguments->output, ".svg"))
        return rap_fail(error, RAP_INPUT, "-o names the plot, which must end in .svg");
    if (arguments->output && !rap_report_may_replace(arguments->output, error))
        return false;
    if (!rap_config_resolve(arguments->settings, &config, error))
        return false;
    const rap_job job = cli_job(arguments);
    rap_study study;
    json_t *curves = json_object();
    bool ok = rap_study_open(&study, arguments->inputs, arguments->input_count, NULL, error);
    rap_table table = rap_table_new(
        &study, NULL, rap_say(&study, "Result|Rise at -%g|Rise at %g", slice->range, slice->range),
        1);
    for (const rap_run *r = study.runs; ok && r < study.runs + study.count; r++) {
        if (r->damage)
            rap_notice(arguments->monitor, "a cell is left out: %s", r->damage);
        if (!r->config)
            continue;
        json_t *curve = rap_flatness(r->path, slice, &config, arguments->monitor, error);
        if ((ok = curve != NULL))
            add_row(&study, &table, r, curve);
        ok = ok && (json_object_set_new(curves, r->path, curve) == 0 ||
                    rap_fail(error, RAP_INPUT, "%s: the name is not UTF-8", r->path));
    }
    ok = ok &&
         (json_object_size(curves) || rap_fail(error, RAP_INPUT, "no cell is finished yet")) &&
         (!arguments->output ||
          cli_deliver(arguments, rap_report_flatness(&job, error), RAP_AS_HTML, error));
    if (ok && arguments->json)
        ok = cli_print_json(curves, 10, error);
    else if (ok)
        rap_page_table(&(rap_page){stdout, RAP_AS_TEXT}, &table);
    json_decref(curves);
    return rap_study_close(&study, ok, error);
}

const cli_command cli_flatness = {
    .name = "flatness",
    .operands = "RUN.h5 ... | FOLDER [-o PLOT.svg] [options]",
    .summary = "Measure how the surrogate's loss rises around the adversarial images",
    .options = RAP_FOR_FLATNESS | CLI_MAY_OUTPUT | CLI_JSON,
    .own = rap_slice_options,
    .most_inputs = SIZE_MAX,
    .run = run,
};
