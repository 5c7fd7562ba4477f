#include "host/report/gallery.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "host/base/files.h"
#include "host/io/codec.h"
#include "host/io/imagenet.h"
#include "host/report/tables.h"
#include "host/sweep/picture.h"

enum { EXAMPLES = 4, WIDEST = 1000 };

static const rap_run *best_run(const rap_study *study, bool targeted)
{
    const rap_run *best = NULL;
    double most = -1.0;
    RAP_EACH_RUN (run, study) {
        rap_sample rate = {0};
        for (const rap_verdicts *v = run->verdicts; v && v < run->verdicts + run->verdict_count;
             v++)
            if (!v->white_box && v->tally.n > 0)
                rap_sample_add(&rate, v->tally.successes / v->tally.n);
        if (run->config && run->targeted == targeted && rate.mean > most) {
            best = run;
            most = rate.mean;
        }
    }
    return best;
}

/* A model with 1,000 classes is taken to have ImageNet's. */
static const char *class_name(rap_study *study, const rap_run *run, int32_t class)
{
    const json_int_t classes =
        json_integer_value(json_object_get(json_array_get(run->models, 0), "classes"));
    const char *name = classes == RAP_IMAGENET_CLASSES ? rap_imagenet_name(class) : NULL;
    if (class < 0)
        return "abstains";
    return name ? rap_say(study, "%s (%d)", name, class) : rap_say(study, "class %d", class);
}

static bool write_picture(const rap_result *result, size_t index, FILE *file, rap_error *error)
{
    rap_draft draft;
    rap_image picture = {0};
    bool ok =
        rap_draft_open(&draft, error) && rap_draw_picture(result, index, 1, &picture, error) &&
        (picture.width <= WIDEST ||
         rap_image_resize(&picture, picture.height * WIDEST / picture.width + 1, WIDEST, error)) &&
        rap_png_encode(draft.file, "a picture", &picture, error);
    char *png = rap_draft_close(&draft, ok, error);
    unsigned char *text = png ? rap_alloc(draft.size / 3 + 2, 4, error) : NULL;
    if ((ok = text != NULL)) {
        EVP_EncodeBlock(text, (const unsigned char *)png, (int)draft.size);
        fprintf(file,
                "<img alt='clean, perturbation and adversarial' src='data:image/png;base64,%s'>\n",
                text);
    }
    free(text);
    free(png);
    free(picture.pixels);
    return ok;
}

static bool write_example(rap_study *study, const rap_run *run, const rap_result *result,
                          const rap_scores *scores, size_t i, const rap_page *page,
                          rap_error *error)
{
    const rap_images *images = &result->images;
    fputs("<figure>\n", page->file);
    const bool ok = write_picture(result, i, page->file, error);
    fputs("<figcaption>\n", page->file);
    rap_page_paragraph(page,
                       rap_say(study, "%s is %s%s%s.", images->ids[i],
                               class_name(study, run, images->labels[i]),
                               images->targets ? ", and the target is " : "",
                               images->targets ? class_name(study, run, images->targets[i]) : ""));
    rap_table table = rap_table_new(study, NULL, "Victim|Clean|Adversarial", 3);
    for (size_t k = 0; k < run->verdict_count; k++) {
        rap_table_add(
            study, &table,
            rap_say(study, "%s%s", run->verdicts[k].name, run->verdicts[k].white_box ? "*" : ""));
        rap_table_add(study, &table,
                      class_name(study, run, scores[k].prediction[images->count + i]));
        rap_table_add(study, &table, class_name(study, run, scores[k].prediction[i]));
    }
    rap_page_table(page, &table);
    fputs("</figcaption></figure>\n", page->file);
    return ok;
}

/* Only here are pixels read. If they are damaged, the tables still hold. */
static void write_run(rap_study *study, const rap_run *run, const rap_page *page)
{
    rap_result result = {0};
    rap_error cause = {0};
    rap_scores *scores = rap_study_alloc(study, run->verdict_count, sizeof *scores);
    if (!scores)
        return;
    bool ok = rap_result_open(&result, run->path, false, &cause);
    for (size_t k = 0; ok && k < run->verdict_count; k++)
        ok = rap_result_read_scores(&result, run->verdicts[k].index, &result.pool, &scores[k],
                                    &cause);
    rap_page_heading(page, 3, rap_run_title(study, run));
    for (size_t i = 0, shown = 0; ok && i < result.images.count && shown < EXAMPLES; i++)
        if (rap_image_counts(&result.images, i)) {
            ok = write_example(study, run, &result, scores, i, page, &cause);
            shown++;
        }
    if (rap_result_close(&result, ok, &cause))
        return;
    if (study->index && cause.status == RAP_INPUT)
        rap_page_paragraph(page, rap_say(study, "Its images cannot be read (%s).", cause.message));
    else
        study->error = cause;
}

void rap_write_gallery(rap_study *study, const rap_page *page)
{
    const rap_run *runs[] = {best_run(study, true), best_run(study, false)};
    if (!runs[0] && !runs[1])
        return;
    rap_page_heading(page, 2, "Gallery");
    rap_page_paragraph(page, "The first images of the run that transfers best: clean, the "
                             "perturbation at full contrast, and adversarial.");
    for (size_t i = 0; i < RAP_COUNT(runs); i++)
        if (runs[i])
            write_run(study, runs[i], page);
}
