/* rap export. It never replaces a file: the likeliest one to be in the way is a clean image. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/base/files.h"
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

static bool write_labels(const rap_images *images, const char *path, rap_error *error)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return rap_fail_errno(error, path);
    fprintf(file, "filename,label%s\n", images->targets ? ",targeted_label" : "");
    for (size_t i = 0; i < images->count; i++) {
        write_name(file, images->ids[i]);
        fprintf(file, ",%d", images->labels[i]);
        if (images->targets)
            fprintf(file, ",%d", images->targets[i]);
        fputc('\n', file);
    }
    const bool failed = ferror(file);
    return (fclose(file) == 0 && !failed) || rap_fail_errno(error, path);
}

/* The file of image `i`; past the last image, the label file. */
static bool file_of(const rap_images *images, size_t i, const char *folder, rap_path *path,
                    rap_error *error)
{
    if (i == images->count)
        return rap_path_format(path, error, "%s/labels.csv", folder);
    return (!strchr(images->ids[i], '/') ||
            rap_fail(error, RAP_INPUT, "the id '%s' is not a file name", images->ids[i])) &&
           rap_path_format(path, error, "%s/%s.png", folder, images->ids[i]);
}

static bool export_folder(const rap_result *result, const rap_job *job, uint8_t *pixels,
                          rap_error *error)
{
    const rap_images *images = &result->images;
    const rap_image image = {images->height, images->width, pixels};
    if (!make_empty_folder(job->output, error))
        return false;
    rap_path path;
    size_t i = 0;
    bool ok = true;
    for (; ok && i < images->count; i++)
        ok = file_of(images, i, job->output, &path, error) &&
             rap_result_read(result, RAP_ADVERSARIAL, i, 1, pixels, error) &&
             rap_image_write(path.text, &image, error) &&
             rap_progress(job->monitor, "exporting", "images", (double)i + 1, (double)images->count,
                          error);
    ok = ok && file_of(images, i++, job->output, &path, error) &&
         write_labels(images, path.text, error);
    /* Half an export could be taken for a whole one. */
    for (rap_error ignored; !ok && i-- > 0;)
        if (file_of(images, i, job->output, &path, &ignored))
            unlink(path.text);
    return ok;
}

static bool export_picture(const rap_result *result, const char *path, rap_error *error)
{
    if (rap_exists(path))
        return rap_fail(error, RAP_INPUT, "%s exists; it is kept, so choose another -o", path);
    rap_image picture;
    const bool ok = rap_draw_picture(result, 0, rap_min(result->images.count, MOST_PICTURE_ROWS),
                                     &picture, error) &&
                    rap_image_write(path, &picture, error);
    if (!ok)
        unlink(path);
    free(picture.pixels);
    return ok;
}

bool rap_job_export(const rap_job *job, rap_error *error)
{
    if (job->input_count != 1 || !job->output)
        return rap_fail(error, RAP_INPUT, "an export needs one result and an output");
    rap_result result;
    bool ok = rap_result_open(&result, job->inputs[0], false, error);
    const size_t size = (size_t)result.images.height * result.images.width * 3;
    uint8_t *pixels = ok ? rap_pool_alloc(&result.pool, size, 1, error) : NULL;
    ok = pixels &&
         (rap_has_extension(job->output, ".png") ? export_picture(&result, job->output, error)
                                                 : export_folder(&result, job, pixels, error));
    return rap_result_close(&result, ok, error);
}
