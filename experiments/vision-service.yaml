# rap sends nothing anywhere. Export each cell, submit its images yourself, and score the saved
# answers with rap eval --responses.
title: Images for a vision service
data: nips2017
surrogate: resnet50
targeted: true
limit: 500
grid:
  method: [mtdai, mtdai+rap-ls]
