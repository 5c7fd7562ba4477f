# Then: rap flatness FOLDER -o flatness.svg
title: Flatness with and without RAP
data: nips2017
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
targeted: true
limit: 100
grid:
  method: [i, i+rap, mi, mi+rap, di, di+rap, mtdi, mtdi+rap]
