title: LinBP and ILA
data: nips2017
reference: rap-paper.csv
table: linbp-ila
surrogate: resnet50
victims: [densenet121, vgg16_bn, inception_v3]
grid:
  targeted: [false, true]
  method: [ila, linbp+ila, linbp+ila+sgm, linbp+mi+di, linbp+mi+di+sgm, mi+di+rap]
