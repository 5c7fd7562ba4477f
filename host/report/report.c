#include "host/report/report.h"

#include "host/base/files.h"
#include "host/base/option.h"
#include "host/report/figures.h"
#include "host/report/gallery.h"
#include "host/report/listings.h"

const char *const rap_format_names[] = {"text", "html", "csv", "markdown", "latex", NULL};
const char *const rap_format_extensions[] = {".txt", ".html", ".csv", ".md", ".tex", NULL};

static const char html_start[] =
    "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 74rem;\n"
    "       margin: 2.5rem auto; padding: 0 1.25rem; overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.9rem; line-height: 1.2 }\n"
    "h2 { font-size: 1.3rem; margin-top: 3rem; padding-bottom: .3rem; border-bottom: 2px solid "
    "#144a8c }\n"
    "h3 { font-size: 1rem; margin: 1.8rem 0 .4rem }\n"
    "p { color: #4a5364; margin: .4rem 0; max-width: 48rem }\n"
    ".table { overflow: auto; max-height: 34rem }\n"
    "table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .25rem .65rem; text-align: right; white-space: nowrap }\n"
    "th { position: sticky; top: 0; background: #e8eef6 }\n"
    "td { border-bottom: 1px solid #e6e8ec }\n"
    "tr:hover td { background: #f4f7fb }\n"
    ".l { text-align: left }\n"
    "td.l { white-space: normal; overflow-wrap: normal }\n"
    "svg { max-width: 100%; height: auto }\n"
    "figure { display: flex; flex-wrap: wrap; gap: .5rem 1.25rem; margin: 1rem 0 }\n"
    "figure img { width: 34rem; max-width: 100%; align-self: start }\n"
    "figcaption { flex: 1 1 20rem; min-width: 0 }\n"
    "@media print { .table { max-height: none } }\n"
    "</style>\n<title>";

static void write_notes(const rap_page *page)
{
    static const char *const notes[] = {
        "Success is over all n images, as the RAP paper counts it. 'Of correct' is over those "
        "whose clean version the victim gets right. An asterisk marks a white-box victim, which is "
        "one of the surrogates. A margin is the logit of the target (untargeted: of the label) "
        "less "
        "the best other, so an untargeted attack does better the lower it is.",
        "A row's label has every setting in which the runs differ; data is the start of the hash "
        "of "
        "their images and labels. Runs that differ only in seed are averaged, as are the target "
        "classes of the ten-targets protocol, and SD is their standard "
        "deviation. The interval of a rate is Wilson's, for n images however many runs there are. "
        "Differences are taken image by image, with Student's interval and test. For success in "
        "single runs, p is from McNemar's exact test. No p is corrected for the number of tests.",
        "The budget is the whole 8-bit levels within eps. L∞ is the largest change in any image, "
        "and L2 the mean on the scale of 0 to 1. "
        "Seconds are those of the attack, "
        "without loading and scoring."};
    rap_page_heading(page, 2, "How to read this");
    for (size_t i = 0; i < RAP_COUNT(notes); i++)
        rap_page_paragraph(page, notes[i]);
}

static void write_document(rap_study *study, const rap_table *missing, const rap_page *page)
{
    const bool html = page->format == RAP_AS_HTML;
    const char *title = study->title ? study->title : "Transfer of adversarial examples";
    const size_t lacking = missing->count / 2 - 1;
    const rap_section *sections = rap_sections_of(study);
    if (html) {
        fputs(html_start, page->file);
        rap_page_text(page, title);
        fputs("</title>\n", page->file);
    }
    rap_page_heading(page, 1, title);
    rap_page_paragraph(page,
                       rap_say(study, "Complete cells: %zu of %zu.%s%s", study->count - lacking,
                               study->count, lacking ? " The rest are listed under Missing." : "",
                               json_array_size(study->reference)
                                   ? " The paper's figures are for its own images and "
                                     "settings; ours are under Provenance."
                                   : ""));
    for (const rap_section *section = sections; section; section = section->next) {
        rap_page_heading(page, 2, section->title);
        rap_write_overview(study, section, page);
        if (html)
            rap_write_figures(study, section, page);
        rap_write_details(study, section, page);
    }
    const size_t curves = html ? rap_write_flatness(study, sections, NULL) : 0;
    if (curves) {
        const char *left_out = rap_curves_left_out(study, curves);
        rap_page_heading(page, 2, "Flatness");
        if (left_out)
            rap_page_paragraph(page, left_out);
        rap_write_flatness(study, sections, page->file);
    }
    if (html)
        rap_write_gallery(study, page);
    if (lacking) {
        rap_page_heading(page, 2, "Missing");
        rap_page_table(page, missing);
    }
    const rap_table provenance = rap_provenance_table(study);
    rap_page_heading(page, 2, "Provenance");
    rap_page_table(page, &provenance);
    write_notes(page);
}

static bool open_study(rap_study *study, rap_draft *draft, const rap_job *job, rap_error *error)
{
    *study = (rap_study){0};
    return rap_draft_open(draft, error) &&
           (job->input_count || rap_fail(error, RAP_INPUT, "no results were given")) &&
           rap_study_open(study, job->inputs, job->input_count, job->monitor, error);
}

static char *close_study(rap_study *study, rap_draft *draft, bool ok, rap_error *error)
{
    return rap_draft_close(draft, rap_study_close(study, ok, error), error);
}

char *rap_job_report(const rap_job *job, const char *format, rap_error *error)
{
    static const rap_option choice = {"format", RAP_CHOICE, 0, .choices = rap_format_names};
    int index = 0;
    if (!rap_option_parse(&choice, choice.name, format, &index, error))
        return NULL;
    rap_study study;
    rap_draft draft;
    if (!open_study(&study, &draft, job, error))
        return close_study(&study, &draft, false, error);
    const rap_page page = {draft.file, (rap_format)index};
    const rap_table missing = rap_missing_table(&study);
    if (page.format == RAP_AS_CSV) {
        const rap_table rows = rap_rows_table(&study);
        rap_page_table(&page, &rows);
        for (size_t i = 2; i + 1 < missing.count; i += 2)
            rap_notice(job->monitor, "%s lacks %s", missing.cells[i], missing.cells[i + 1]);
    } else if (missing.count >= 2) {
        RAP_EACH_RUN (run, &study)
            if (run->damage)
                rap_notice(job->monitor, "a cell is left out: %s", run->damage);
        write_document(&study, &missing, &page);
    }
    return close_study(&study, &draft, true, error);
}

char *rap_report_flatness(const rap_job *job, rap_error *error)
{
    rap_study study;
    rap_draft draft;
    if (!open_study(&study, &draft, job, error))
        return close_study(&study, &draft, false, error);
    const size_t curves = rap_write_flatness(&study, rap_sections_of(&study), draft.file);
    const char *left_out = rap_curves_left_out(&study, curves);
    if (curves && left_out)
        rap_notice(job->monitor, "%s", left_out);
    const bool ok =
        curves || !rap_study_ok(&study) ||
        rap_fail(error, RAP_INPUT, "the results are read-only, so they hold no curve to plot");
    return close_study(&study, &draft, ok, error);
}
