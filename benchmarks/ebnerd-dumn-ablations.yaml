# The ablations of Bian et al., RecSys 2021, moved to news. First: newsfb convert ebnerd PATH
# The paper's data is a log of adverts and a private one, so its figures do not apply. Long and short reads stand in
# for its likes and dislikes. Its measure is pooledauc.
title: Ablations of DUMN on EB-NeRD
dataset: ebnerd
protocol: impression
fixed_history: false  # the publisher's histories hold no unclicks
seeds: 3
compare: [pooledauc, impressionauc]
baselines: [DUMN]
models:
  - DUMN
  - {model: DUMN, label: no purification, use_purification: false}
  - {model: DUMN, label: no memory, use_memory: false}
  - {model: DUMN, label: one memory, share_memory: true}
  - {model: DUMN, label: fusion by concatenation, feedback_fusion: concat}
  - {model: DUMN, label: fusion by crossing, feedback_fusion: cross}
  - {model: DUMN, label: fusion by FFN, feedback_fusion: ffn}
  - {model: DUMN, label: fusion by attention, feedback_fusion: attention}
  - {model: DUMN, label: no triplet loss, use_triplet_loss: false}
  - {model: DUMN, label: random triplets, triplet_mining: random}
  - {model: DUMN, label: implicit histories only, feedback_histories: implicit}
  - {model: DUMN, label: all feedback in one sequence, feedback_histories: merged}
