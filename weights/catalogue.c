#include "weights/catalogue.h"

/* The .tv_in1k tags are torchvision's IMAGENET1K_V1 weights, which the RAP paper used. */
const rap_catalogue_entry rap_catalogue[] = {
    {"resnet18", "timm/resnet18.tv_in1k", .note = "torchvision V1"},
    {"resnet34", "timm/resnet34.tv_in1k", .note = "torchvision V1"},
    {"resnet50", "timm/resnet50.tv_in1k", .note = "torchvision V1, as in the RAP paper"},
    {"resnet101", "timm/resnet101.tv_in1k", .note = "torchvision V1"},
    {"resnet152", "timm/resnet152.tv_in1k", .note = "torchvision V1"},
    {"wide_resnet50_2", "timm/wide_resnet50_2.tv_in1k", .note = "torchvision V1"},
    {"wide_resnet101_2", "timm/wide_resnet101_2.tv_in1k", .note = "torchvision V1"},
    {"resnext50_32x4d", "timm/resnext50_32x4d.tv_in1k", .note = "torchvision V1"},
    {"resnext101_32x8d", "timm/resnext101_32x8d.tv_in1k", .note = "torchvision V1"},
    {"densenet121", "timm/densenet121.tv_in1k", .note = "torchvision V1, as in the RAP paper"},
    {"densenet169", "timm/densenet169.tv_in1k", .note = "torchvision V1"},
    {"densenet201", "timm/densenet201.tv_in1k", .note = "torchvision V1"},
    {"vgg16", "timm/vgg16.tv_in1k", .note = "torchvision V1"},
    {"vgg16_bn", "timm/vgg16_bn.tv_in1k", .note = "torchvision V1: the RAP paper's VGG-16"},
    {"vgg19", "timm/vgg19.tv_in1k", .note = "torchvision V1"},
    {"vgg19_bn", "timm/vgg19_bn.tv_in1k", .note = "torchvision V1"},
    {"inception_v3", "timm/inception_v3.tv_in1k", .note = "torchvision V1, as in the RAP paper"},
    {"inception_v3_adv", "timm/inception_v3.tf_adv_in1k", .note = "adversarially trained"},
    {"inception_resnet_v2", "timm/inception_resnet_v2.tf_in1k", .note = "TensorFlow's"},
    {"inception_resnet_v2_ens_adv", "timm/inception_resnet_v2.tf_ens_adv_in1k",
     .note = "ensemble-adversarially trained"},
    {"nasnetalarge", "timm/nasnetalarge.tf_in1k", .note = "TensorFlow's"},
    {"vit_base_patch16_224", "timm/vit_base_patch16_224.augreg_in21k_ft_in1k", .note = "AugReg"},
    {"resnet50_v2", "timm/resnet50.tv2_in1k", .note = "torchvision V2: TransferAttack's"},
    {"inception_v3_resized", "timm/inception_v3.tv_in1k",
     .note = "behind a resize to 299: TransferAttack's", .resizes = true},
    {"vit_base_patch16_224_v2", "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
     .note = "TransferAttack's"},
    {"mobilenet_v2", .note = "TransferAttack's", .file = "torchvision/mobilenet_v2.IMAGENET1K_V2"},
    {"pit_b_224", .note = "TransferAttack's", .file = "timm/pit_b_224.in1k"},
    {"visformer_small", .note = "TransferAttack's", .file = "timm/visformer_small.in1k"},
    {"swin_tiny_patch4_window7_224", .note = "TransferAttack's",
     .file = "timm/swin_tiny_patch4_window7_224.ms_in1k"},
    {"resnet50_linf_eps4.0", .note = "Salman et al., robust to 4/255",
     .file = "resnet50_linf_eps4.0.ckpt"},
    {"resnet50_l2_eps0.5", .note = "Salman et al., robust to 0.5 in L2",
     .file = "resnet50_l2_eps0.5.ckpt"},
    {"fd_resnet152", .note = "Feature Denoising's baseline", .file = "R152.npz"},
    {"fd_resnet152_denoise", .note = "Feature Denoising", .file = "R152-Denoise.npz"},
    {"fd_resnext101_denoise_all", .note = "Feature Denoising", .file = "X101-DenoiseAll.npz"},
    {"nrp", .note = "a purifier, for the defence nrp", .file = "NRP.pth"},
    {"nrp_resg", .note = "a smaller one", .file = "NRP_resG.pth"},
    {0},
};

bool rap_catalogue_folder(const rap_catalogue_entry *entry, rap_path *folder, rap_error *error)
{
    rap_path name;
    return rap_path_format(&name, error, "rap/models/%s", entry->name) &&
           rap_path_cache(folder, name.text, error);
}
