# The paper may have used an inner radius of 12/255 for I and TI, so those rows run both ways.
title: Untargeted attacks, single methods
data: nips2017
reference: rap-paper.csv
table: main
victims: [resnet50, densenet121, vgg16_bn, inception_v3]
grid:
  - surrogate: &surrogates [resnet50, densenet121, vgg16_bn, inception_v3]
    method: [i, i+rap, i+rap-ls, mi, mi+rap, mi+rap-ls, ti, ti+rap, ti+rap-ls, di, di+rap,
      di+rap-ls, si, si+rap, si+rap-ls, admix, admix+rap, admix+rap-ls]
  - surrogate: *surrogates
    method: [i+rap, i+rap-ls, ti+rap, ti+rap-ls]
    rap.eps: 12/255
    rap.steps: 6
