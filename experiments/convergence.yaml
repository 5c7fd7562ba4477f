title: Success against iteration
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
targeted: true
snapshots: [10, 25, 50, 100, 150, 200, 250, 300, 350]
grid:
  method: [mi, mi+rap, mi+rap-ls, mtdi, mtdi+rap, mtdi+rap-ls]
