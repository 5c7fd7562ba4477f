#include "weights/catalogue.h"

/* The .tv_in1k tags are torchvision's IMAGENET1K_V1 weights, which the RAP paper used. */
const rap_catalogue_entry rap_catalogue[] = {
    {"resnet18", "timm/resnet18.tv_in1k", "torchvision V1"},
    {"resnet34", "timm/resnet34.tv_in1k", "torchvision V1"},
    {"resnet50", "timm/resnet50.tv_in1k", "torchvision V1, as in the RAP paper"},
    {"resnet101", "timm/resnet101.tv_in1k", "torchvision V1"},
    {"resnet152", "timm/resnet152.tv_in1k", "torchvision V1"},
    {"wide_resnet50_2", "timm/wide_resnet50_2.tv_in1k", "torchvision V1"},
    {"wide_resnet101_2", "timm/wide_resnet101_2.tv_in1k", "torchvision V1"},
    {"resnext50_32x4d", "timm/resnext50_32x4d.tv_in1k", "torchvision V1"},
    {"resnext101_32x8d", "timm/resnext101_32x8d.tv_in1k", "torchvision V1"},
    {"densenet121", "timm/densenet121.tv_in1k", "torchvision V1, as in the RAP paper"},
    {"densenet169", "timm/densenet169.tv_in1k", "torchvision V1"},
    {"densenet201", "timm/densenet201.tv_in1k", "torchvision V1"},
    {"vgg16", "timm/vgg16.tv_in1k", "torchvision V1"},
    {"vgg16_bn", "timm/vgg16_bn.tv_in1k", "torchvision V1: the RAP paper's VGG-16"},
    {"vgg19", "timm/vgg19.tv_in1k", "torchvision V1"},
    {"vgg19_bn", "timm/vgg19_bn.tv_in1k", "torchvision V1"},
    {"inception_v3", "timm/inception_v3.tv_in1k", "torchvision V1, as in the RAP paper"},
    {"inception_v3_adv", "timm/inception_v3.tf_adv_in1k", "adversarially trained"},
    {"inception_resnet_v2", "timm/inception_resnet_v2.tf_in1k", "TensorFlow's"},
    {"inception_resnet_v2_ens_adv", "timm/inception_resnet_v2.tf_ens_adv_in1k", "ensemble-adversarially trained"},
    {"nasnetalarge", "timm/nasnetalarge.tf_in1k", "TensorFlow's"},
    {"vit_base_patch16_224", "timm/vit_base_patch16_224.augreg_in21k_ft_in1k", "AugReg"},
    {0},
};
