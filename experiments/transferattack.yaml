# TransferAttack's leaderboard, without its defences. 'rap models' says which victims to convert first.
title: TransferAttack's protocol
data: nips2017
protocol: transferattack
victims: [resnet50, vgg16, mobilenet_v2, inception_v3, vit_base_patch16_224, pit_b_224,
          visformer_small, swin_tiny_patch4_window7_224]
grid:
  - surrogate: resnet50
    method: [fgsm, i, mi, ni, vmi, vni, emi, pgn, mef, rap-ls, di, ti, si, admix, ssa, sia, bsr,
             decowa, ops, ghost, sgm, linbp, bpa, ila, fia, rpa, naa, bfa]
  - surrogate: resnet50
    targeted: true
    method: [cfm, ftm, everywhere]
  - surrogate: "resnet50,vgg16,mobilenet_v2,inception_v3"
    method: [mi, cwa]
