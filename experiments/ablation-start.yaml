title: The late start
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
snapshots: [25, 50, 100, 150, 200, 300]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls]
  rap.start: [0, 25, 50, 100, 150, 200]
