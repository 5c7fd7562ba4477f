title: VT, EMI and Ghost networks
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
iterations: 400
step: 2/255
grid:
  targeted: [false, true]
  method: [mi+vt, mi+emi, mi+ghost, mi+rap-ls]
