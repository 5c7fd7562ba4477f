# A report pools the ten classes. ttp needs its authors' ten generators: tools/convert netG_*.pth
title: Ten target classes
data: nips2017
reference: rap-paper.csv
table: ten-targets
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
protocol: ten-targets
grid:
  method: [ttp, mtdi, mtdi+rap-ls, mtdsi, mtdsi+rap-ls]
  target: [24, 99, 245, 344, 471, 555, 661, 701, 802, 919]
