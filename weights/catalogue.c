#include "weights/catalogue.h"

/* The .tv_in1k tags are torchvision's IMAGENET1K_V1 weights, which the RAP paper used. */
const rap_catalogue_entry rap_catalogue[] = {
    {"resnet18", "timm/resnet18.tv_in1k", "torchvision V1"},
    {"resnet34", "timm/resnet34.tv_in1k", "torchvision V1"},
    {"resnet50", "timm/resnet50.tv_in1k", "torchvision V1, as in the RAP paper"},
    {"resnet101", "timm/resnet101.tv_in1k", "torchvision V1"},
    {"resnet152", "timm/resnet152.tv_in1k", "torchvision V1"},
    {0},
};
