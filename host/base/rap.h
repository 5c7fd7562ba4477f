/* librap: transfer attacks on image classifiers.
 *
 * Images are RGB in [count][height][width][3] order, and classes count from 0.
 * A function that can fail returns false or NULL and fills `error`; the library never prints or
 * exits. An object serves one thread at a time. Functions that free an object accept NULL. */
#ifndef RAP_H
#define RAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RAP_VERSION "0.2.0"
#define RAP_API __attribute__((visibility("default")))

/* RAP_VERSION of the library that is loaded. */
RAP_API const char *rap_version_string(void);

typedef enum {
    RAP_OK,
    RAP_INPUT,    /* a setting, file or argument is wrong */
    RAP_SYSTEM,   /* memory, disk, network, device or arithmetic failed */
    RAP_CANCELLED /* the monitor asked to stop */
} rap_status;

typedef struct {
    rap_status status;
    char message[1024]; /* one line that names the cause */
} rap_error;

/* An intermediate value of an attack, for `count` images from index `first`. */
typedef struct {
    /* "point": RAP's inner point, in levels (0 to 255), after `step` inner steps.
     * "gradient": the mean over the iteration's copies, times a positive number per image.
     * "iterate": the image after the iteration's update, in levels. */
    const char *name;
    int iteration, mix, step;
    size_t first, count;
    const float *values;
} rap_trace;

/* Optional callbacks. A NULL monitor or member is skipped. */
typedef struct {
    /* Returns false to cancel. `unit` is plural, such as "gradients". */
    bool (*progress)(void *context, const char *task, const char *unit, double done, double total);
    /* Something the user should know that does not stop the work. */
    void (*notice)(void *context, const char *text);
    /* Sees every step of an attack. On a GPU this makes the host wait for each one. */
    void (*observe)(void *context, const rap_trace *trace);
    void *context;
} rap_monitor;

/* ---- Settings ---- */

typedef struct rap_settings rap_settings;

RAP_API rap_settings *rap_settings_new(rap_error *error);

/* Keys and values are those of the command: ("method", "mtdi+rap-ls"), ("eps", "16/255"),
 * ("targeted", "true"), ("rap.steps", "6"), ("device", "cuda:1"). Both are copied. */
RAP_API bool rap_settings_set(rap_settings *settings, const char *key, const char *value,
                              rap_error *error);

RAP_API void rap_settings_free(rap_settings *settings);

/* ---- Models ---- */

typedef struct rap_model rap_model;

/* `name` is a catalogue name, a hub repository, a folder with config.json and model.safetensors,
 * an .onnx file or "random:ARCHITECTURE". "ALIAS=" in front gives it another name in results.
 * Weights that are not in the hub cache are downloaded. */
RAP_API rap_model *rap_model_open(const char *name, const rap_monitor *monitor, rap_error *error);

/* One entry of a PyTorch state dict, in row-major order. */
typedef struct {
    const char *name;
    const float *values;
    int rank;
    int64_t shape[4];
} rap_parameter;

/* A built-in architecture over the caller's weights, which must outlive the model.
 * The network sees (pixel / 255 - mean) / std. */
RAP_API rap_model *rap_model_wrap(const char *architecture, int classes, const float mean[3],
                                  const float std[3], const rap_parameter *parameters, size_t count,
                                  rap_error *error);

RAP_API int rap_model_classes(const rap_model *model);

/* 3, or 1 for a model that sees the grey levels of Pillow's convert("L"). Images stay RGB. */
RAP_API int rap_model_channels(const rap_model *model);

RAP_API void rap_model_free(rap_model *model);

/* ---- Attacks ---- */

typedef struct {
    size_t count;
    int height, width;
    const uint8_t *pixels;
    const char *const *ids; /* names, which key each image's random draws */
    const int32_t *labels;
    const int32_t *targets; /* read only by a targeted attack */
} rap_images;

typedef struct rap_attack rap_attack;

/* Compiles an attack on the mean logit of `surrogates`, for images of one size. Admix and SAFER mix
 * in `partners`, whose pixels and labels they read; other methods take NULL. Settings that only a
 * job can follow, such as size and victims, are refused. No argument needs to outlive the
 * call. */
RAP_API rap_attack *rap_attack_new(const rap_settings *settings, rap_model *const *surrogates,
                                   size_t surrogate_count, int height, int width,
                                   const rap_images *partners, rap_error *error);

/* Attacks any number of images. Every byte of `adversarial`, which has the size of the clean
 * pixels, ends within epsilon of them. An image's result does not depend on the others in the
 * call, but for cfm's groups, which start at the first. A failure leaves `attack` usable. */
RAP_API bool rap_attack_run(rap_attack *attack, const rap_images *clean, uint8_t *adversarial,
                            const rap_monitor *monitor, rap_error *error);

/* Forward and backward passes that each image costs. */
RAP_API int64_t rap_attack_gradients(const rap_attack *attack);

RAP_API void rap_attack_free(rap_attack *attack);

/* ---- Logits and input gradients ---- */

typedef struct rap_classifier rap_classifier;

/* Compiles the mean logit of `models` for images of one size, with its backward pass if
 * `gradients` is set. Of the settings, which may be NULL, it reads device, weights and precision;
 * here "auto" precision is fp32. No argument needs to outlive the call. */
RAP_API rap_classifier *rap_classifier_new(const rap_settings *settings, rap_model *const *models,
                                           size_t model_count, int height, int width,
                                           bool gradients, rap_error *error);

/* Writes `logits` [count][classes] for 8-bit images. A purifier, which has 0 classes, writes its
 * output images there. */
RAP_API bool rap_classifier_logits(rap_classifier *classifier, size_t count, const uint8_t *pixels,
                                   float *logits, rap_error *error);

/* For `pixels` in [0, 1], writes `logits` and the `gradient` at the pixels of the sum of
 * logits x `weights`, which is [count][classes] too. Without `weights`, it writes only the logits.
 */
RAP_API bool rap_classifier_gradient(rap_classifier *classifier, size_t count, const float *pixels,
                                     const float *weights, float *logits, float *gradient,
                                     rap_error *error);

/* The images that it runs at once. Calls are fastest with a multiple of that. */
RAP_API size_t rap_classifier_batch(const rap_classifier *classifier);

RAP_API void rap_classifier_free(rap_classifier *classifier);

/* ---- Jobs: the commands of the same names ---- */

typedef struct {
    const rap_settings *settings; /* the command's options; models are named there */
    const char *const *inputs;    /* its operands */
    size_t input_count;
    /* In place of `inputs`, and of the setting "clean". Labels and targets may be NULL. */
    const rap_images *images, *clean;
    const char *output;
    bool per_image; /* add each image's verdicts to the summary */
    const rap_monitor *monitor;
} rap_job;

/* These return what the command prints with --json, which the caller passes to free(). Threads may
 * run jobs side by side: they take turns in HDF5, which need not be a thread-safe build. */
RAP_API char *rap_job_attack(const rap_job *job, rap_error *error);
RAP_API char *rap_job_eval(const rap_job *job, rap_error *error);

/* Returns the report on `inputs` as "text", "html", "csv", "markdown" or "latex", for free(). */
RAP_API char *rap_job_report(const rap_job *job, const char *format, rap_error *error);

RAP_API bool rap_job_export(const rap_job *job, rap_error *error);

/* ---- Image files ---- */

typedef struct {
    int height, width;
    uint8_t *pixels; /* the caller passes this to free() */
} rap_image;

/* Reads a JPEG, PNG, BMP, PPM, PGM, TIFF or WebP file as Pillow's convert("RGB") does. Unless
 * `size` is 0, the image is stretched to `size` x `size` with the bicubic filter. */
RAP_API bool rap_image_read(const char *path, int size, rap_image *image, rap_error *error);

/* Writes a PNG file. */
RAP_API bool rap_image_write(const char *path, const rap_image *image, rap_error *error);

#ifdef __cplusplus
}
#endif

#endif
