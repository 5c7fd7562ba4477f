title: Transfer to other architectures
data: nips2017
reference: rap-paper.csv
table: architectures
surrogate: resnet50
victims: [inception_resnet_v2, nasnetalarge, vit_base_patch16_224]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls, mtdsi, mtdsi+rap-ls, mtdai, mtdai+rap-ls]
