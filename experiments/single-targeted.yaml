title: Targeted attacks, single methods
data: nips2017
reference: rap-paper.csv
table: main
targeted: true
victims: [resnet50, densenet121, vgg16_bn, inception_v3]
grid:
  surrogate: [resnet50, densenet121, vgg16_bn, inception_v3]
  method: [i, i+rap, i+rap-ls, mi, mi+rap, mi+rap-ls, ti, ti+rap, ti+rap-ls, di, di+rap,
      di+rap-ls, si, si+rap, si+rap-ls, admix, admix+rap, admix+rap-ls]
