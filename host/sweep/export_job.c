/* rap export. It never replaces a file: the likeliest one to be in the way is a clean image. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/attack/settings.h"
#include "host/base/files.h"
#include "host/io/codec.h"
#include "host/io/walk.h"
#include "host/sweep/picture.h"

enum { MOST_PICTURE_ROWS = 16 };

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool make_empty_folder(const char *folder, rap_error *error)
{
    if (!rap_make_parents(folder, error) ||
        (mkdir(folder, 0777) != 0 && errno != EEXIST && !rap_fail_errno(error, folder)))
        return false;
    DIR *listing = opendir(folder);
    if (!listing)
        return rap_fail_errno(error, folder);
    const struct dirent *entry = readdir(listing);
    while (entry && !is_child(entry))
        entry = readdir(listing);
    const bool empty = !entry;
    closedir(listing);
    return empty || rap_fail(error, RAP_INPUT, "%s is not empty; export to a new folder", folder);
}

/* "./" keeps a spreadsheet from reading a name such as "=1+1" as a formula. */
static void write_name(FILE *file, const char *id)
{
    const bool quoted = id[strcspn(id, ",\"\r\n")] != '\0';
    fprintf(file, "%s%s", quoted ? "\"" : "", strchr("=+-@\t\r ", id[0]) ? "./" : "");
    for (; *id; id++)
        fprintf(file, *id == '"' ? "\"%c" : "%c", *id);
    fprintf(file, ".png%s", quoted ? "\"" : "");
}

static void write_labels(FILE *file, const rap_images *images)
{
    fprintf(file, "filename,label%s\n", images->targets ? ",targeted_label" : "");
    for (size_t i = 0; i < images->count; i++) {
        write_name(file, images->ids[i]);
        fprintf(file, ",%d", images->labels[i]);
        if (images->targets)
            fprintf(file, ",%d", images->targets[i]);
        fputc('\n', file);
    }
}

/* Fails on anything that is in the way, even a link that leads nowhere. */
static FILE *create(const char *path, rap_error *error)
{
    FILE *file = fopen(path, "wbx");
    if (!file && errno == EEXIST)
        rap_error_set(error, RAP_INPUT, "%s exists; it is kept, so choose another -o", path);
    else if (!file)
        rap_error_errno(error, path);
    return file;
}

/* Removes the file unless it is whole. */
static bool finish(FILE *file, const char *path, bool ok, rap_error *error)
{
    const bool failed = ferror(file);
    if ((fclose(file) != 0 || failed) && ok)
        ok = rap_fail_errno(error, path);
    if (!ok)
        unlink(path);
    return ok;
}

static bool write_image(const char *path, const rap_image *image, rap_error *error)
{
    FILE *file = create(path, error);
    return file && finish(file, path, rap_png_encode(file, path, image, error), error);
}

/* File 0 is the record, then come the images, and the label file is the last. */
static bool path_of(const rap_images *images, size_t index, const char *folder, rap_path *path,
                    rap_error *error)
{
    if (index == 0 || index > images->count)
        return rap_path_format(path, error, "%s/%s", folder,
                               index ? RAP_EXPORT_LABELS : RAP_EXPORT_RECORD);
    const char *id = images->ids[index - 1];
    if (strchr(id, '/'))
        return rap_fail(error, RAP_INPUT, "the id '%s' is not a file name", id);
    return rap_path_format(path, error, "%s/%s.png", folder, id);
}

static bool write_file(const rap_result *result, size_t index, const rap_job *job, uint8_t *pixels,
                       rap_error *error)
{
    const rap_images *images = &result->images;
    const rap_image image = {.height = images->height, .width = images->width, .pixels = pixels};
    rap_path path;
    if (!path_of(images, index, job->output, &path, error))
        return false;
    if (index > 0 && index <= images->count)
        return rap_result_read(result, RAP_ADVERSARIAL, index - 1, 1, pixels, error) &&
               rap_progress(job->monitor, "exporting", "images", (double)index,
                            (double)images->count, error) &&
               write_image(path.text, &image, error);
    FILE *file = create(path.text, error);
    if (!file)
        return false;
    json_t *eps = json_object_get(json_object_get(result->config, "settings"), "eps");
    if (index == 0)
        fprintf(file, "{\"rap\": \"" RAP_VERSION "\", \"targeted\": %s, \"levels\": %d}\n",
                images->targets ? "true" : "false", (int)rap_budget_levels(json_number_value(eps)));
    else
        write_labels(file, images);
    return finish(file, path.text, true, error);
}

static bool export_folder(const rap_result *result, const rap_job *job, uint8_t *pixels,
                          rap_error *error)
{
    const size_t files = result->images.count + 2;
    if (!make_empty_folder(job->output, error))
        return false;
    size_t written = 0;
    while (written < files && write_file(result, written, job, pixels, error))
        written++;
    if (written == files)
        return true;
    /* Half an export could be taken for a whole one. */
    rap_path path;
    rap_error ignored;
    while (written-- > 0)
        if (path_of(&result->images, written, job->output, &path, &ignored))
            unlink(path.text);
    return false;
}

static bool export_picture(const rap_result *result, const char *path, rap_error *error)
{
    rap_image picture;
    const bool ok = rap_draw_picture(result, 0, rap_min(result->images.count, MOST_PICTURE_ROWS),
                                     &picture, error) &&
                    write_image(path, &picture, error);
    free(picture.pixels);
    return ok;
}

bool rap_job_export(const rap_job *job, rap_error *error)
{
    if (job->input_count != 1 || !job->output)
        return rap_fail(error, RAP_INPUT, "an export needs one result and an output");
    if (rap_is_image_name(job->output) && !rap_has_extension(job->output, ".png"))
        return rap_fail(error, RAP_INPUT,
                        "%s: an export is lossless, so name a folder or a .png file", job->output);
    rap_result result;
    bool ok = rap_result_open(&result, job->inputs[0], false, error);
    const size_t size = (size_t)result.images.height * result.images.width * 3;
    uint8_t *pixels = ok ? rap_pool_alloc(&result.pool, size, 1, error) : NULL;
    ok = pixels &&
         (rap_has_extension(job->output, ".png") ? export_picture(&result, job->output, error)
                                                 : export_folder(&result, job, pixels, error));
    return rap_result_close(&result, ok, error);
}
