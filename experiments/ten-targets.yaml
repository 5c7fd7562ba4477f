# A report pools the ten classes. The paper's row for TTP is a generator's, and is not run here.
title: Ten target classes
data: nips2017
reference: rap-paper.csv
table: ten-targets
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
grid:
  method: [mtdi, mtdi+rap-ls, mtdsi, mtdsi+rap-ls]
  target: [24, 99, 245, 344, 471, 555, 661, 701, 802, 919]
