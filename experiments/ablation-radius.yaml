# Each inner step is rap.eps / rap.steps.
title: The inner radius
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls]
  rap.eps: [2/255, 4/255, 8/255, 12/255, 16/255, 20/255]
