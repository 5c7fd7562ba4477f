title: An ensemble against adversarially trained models
data: nips2017
reference: rap-paper.csv
table: defences
surrogate: [resnet50, resnet101, inception_v3, inception_resnet_v2]
victims: [inception_v3_adv, inception_resnet_v2_ens_adv]
grid:
  targeted: [false, true]
  method: [mtdi, mtdi+rap-ls, mtdsi, mtdsi+rap-ls, mtdai, mtdai+rap-ls]
