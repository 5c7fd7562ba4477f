title: Targeted attacks, combined methods
data: nips2017
reference: rap-paper.csv
table: main
targeted: true
victims: [resnet50, densenet121, vgg16_bn, inception_v3]
grid:
  surrogate: [resnet50, densenet121, vgg16_bn, inception_v3]
  method: [mtdi, mtdi+rap, mtdi+rap-ls, mtdsi, mtdsi+rap, mtdsi+rap-ls, mtdai, mtdai+rap,
      mtdai+rap-ls]
