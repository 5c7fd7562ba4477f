# The values are our choice.
title: The number of inner steps
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls]
  rap.steps: [1, 2, 4, 8, 12, 16]
