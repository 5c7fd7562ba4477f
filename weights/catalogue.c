#include "weights/catalogue.h"

/* The .tv_in1k tags are torchvision's IMAGENET1K_V1 weights, which the RAP paper used. */
const rap_catalogue_entry rap_catalogue[] = {
    {"resnet18", "timm/resnet18.tv_in1k", "torchvision V1", NULL},
    {"resnet34", "timm/resnet34.tv_in1k", "torchvision V1", NULL},
    {"resnet50", "timm/resnet50.tv_in1k", "torchvision V1, as in the RAP paper", NULL},
    {"resnet101", "timm/resnet101.tv_in1k", "torchvision V1", NULL},
    {"resnet152", "timm/resnet152.tv_in1k", "torchvision V1", NULL},
    {"wide_resnet50_2", "timm/wide_resnet50_2.tv_in1k", "torchvision V1", NULL},
    {"wide_resnet101_2", "timm/wide_resnet101_2.tv_in1k", "torchvision V1", NULL},
    {"resnext50_32x4d", "timm/resnext50_32x4d.tv_in1k", "torchvision V1", NULL},
    {"resnext101_32x8d", "timm/resnext101_32x8d.tv_in1k", "torchvision V1", NULL},
    {"densenet121", "timm/densenet121.tv_in1k", "torchvision V1, as in the RAP paper", NULL},
    {"densenet169", "timm/densenet169.tv_in1k", "torchvision V1", NULL},
    {"densenet201", "timm/densenet201.tv_in1k", "torchvision V1", NULL},
    {"vgg16", "timm/vgg16.tv_in1k", "torchvision V1", NULL},
    {"vgg16_bn", "timm/vgg16_bn.tv_in1k", "torchvision V1: the RAP paper's VGG-16", NULL},
    {"vgg19", "timm/vgg19.tv_in1k", "torchvision V1", NULL},
    {"vgg19_bn", "timm/vgg19_bn.tv_in1k", "torchvision V1", NULL},
    {"inception_v3", "timm/inception_v3.tv_in1k", "torchvision V1, as in the RAP paper", NULL},
    {"inception_v3_adv", "timm/inception_v3.tf_adv_in1k", "adversarially trained", NULL},
    {"inception_resnet_v2", "timm/inception_resnet_v2.tf_in1k", "TensorFlow's", NULL},
    {"inception_resnet_v2_ens_adv", "timm/inception_resnet_v2.tf_ens_adv_in1k",
     "ensemble-adversarially trained", NULL},
    {"nasnetalarge", "timm/nasnetalarge.tf_in1k", "TensorFlow's", NULL},
    {"vit_base_patch16_224", "timm/vit_base_patch16_224.augreg_in21k_ft_in1k", "AugReg", NULL},
    {"resnet50_linf_eps4.0", NULL, "Salman et al., robust to 4/255", "resnet50_linf_eps4.0.ckpt"},
    {"resnet50_l2_eps0.5", NULL, "Salman et al., robust to 0.5 in L2", "resnet50_l2_eps0.5.ckpt"},
    {"fd_resnet152", NULL, "Feature Denoising's baseline", "R152.npz"},
    {"fd_resnet152_denoise", NULL, "Feature Denoising", "R152-Denoise.npz"},
    {"fd_resnext101_denoise_all", NULL, "Feature Denoising", "X101-DenoiseAll.npz"},
    {"nrp", NULL, "a purifier, for the defence nrp", "NRP.pth"},
    {"nrp_resg", NULL, "a smaller one", "NRP_resG.pth"},
    {0},
};

bool rap_catalogue_folder(const rap_catalogue_entry *entry, rap_path *folder, rap_error *error)
{
    rap_path name;
    return rap_path_format(&name, error, "rap/models/%s", entry->name) &&
           rap_path_cache(folder, name.text, error);
}
