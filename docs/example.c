/* Attacks one image towards a class and asks another model what it sees.
 *
 *     rap-example photo.png LABEL TARGET adversarial.png */
#include <rap.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 128, CLASSES = 1000 };

static bool attack_image(const rap_images *clean, uint8_t *adversarial, rap_error *error)
{
    rap_settings *settings = rap_settings_new(error);
    rap_model *surrogate = settings ? rap_model_open("resnet18", NULL, error) : NULL;
    rap_attack *attack = NULL;
    if (surrogate && rap_settings_set(settings, "method", "mi+rap-ls", error) &&
        rap_settings_set(settings, "targeted", "true", error) &&
        rap_settings_set(settings, "iterations", "20", error) &&
        rap_settings_set(settings, "rap.start", "10", error))
        attack = rap_attack_new(settings, &surrogate, 1, SIZE, SIZE, NULL, error);
    const bool ok = attack && rap_attack_run(attack, clean, adversarial, NULL, error);
    rap_attack_free(attack);
    rap_model_free(surrogate);
    rap_settings_free(settings);
    return ok;
}

static bool print_prediction(const char *name, const uint8_t *pixels, rap_error *error)
{
    float logits[CLASSES];
    rap_model *model = rap_model_open(name, NULL, error);
    rap_classifier *classifier =
        model ? rap_classifier_new(NULL, &model, 1, SIZE, SIZE, false, error) : NULL;
    const bool ok = classifier && rap_classifier_logits(classifier, 1, pixels, logits, error);
    int best = 0;
    for (int c = 1; ok && c < CLASSES; c++)
        best = logits[c] > logits[best] ? c : best;
    if (ok)
        printf("%s sees class %d\n", name, best);
    rap_classifier_free(classifier);
    rap_model_free(model);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: rap-example IMAGE LABEL TARGET OUTPUT.png\n", stderr);
        return 2;
    }
    static uint8_t pixels[SIZE * SIZE * 3];
    const int32_t label = (int32_t)strtol(argv[2], NULL, 10),
                  target = (int32_t)strtol(argv[3], NULL, 10);
    const char *id = "example";
    rap_error error;
    rap_image clean, adversarial = {SIZE, SIZE, pixels};
    const bool ok = rap_image_read(argv[1], SIZE, &clean, &error) &&
                    attack_image(&(rap_images){1, SIZE, SIZE, clean.pixels, &id, &label, &target},
                                 pixels, &error) &&
                    print_prediction("resnet18", pixels, &error) &&
                    print_prediction("resnet50", pixels, &error) &&
                    rap_image_write(argv[4], &adversarial, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    free(clean.pixels);
    return !ok;
}
