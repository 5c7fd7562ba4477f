# NRP, Feature Denoising and the robust ResNets come from tools/convert. Which of their files the
# paper used, and which classifier was behind R&P and NRP, is our guess.
title: An ensemble against more defences
data: nips2017
surrogate: [resnet50, resnet101, inception_v3, inception_resnet_v2]
victims: [rp+inception_v3, nrp+inception_v3, fd_resnet152_denoise, resnet50_linf_eps4.0,
  resnet50_l2_eps0.5]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls, mtdsi, mtdsi+rap-ls, mtdai, mtdai+rap-ls]
