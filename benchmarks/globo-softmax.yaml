# Does the sampled softmax cost accuracy? Each model with its own loss, and sampled.
title: Globo, full and sampled softmax
dataset: globo-meta
protocol: paper
fold: 1
epochs: 3
learning_rate: 0.003
columns: [hit@20, ndcg@20]
models:
  - GRU4Rec
  - {model: GRU4Rec, label: GRU4Rec sampled, softmax: sampled}
  - STAMP
  - {model: STAMP, label: STAMP sampled, softmax: sampled}
  - NARM
  - {model: NARM, label: NARM sampled, softmax: sampled}
  - SASRec
  - {model: SASRec, label: SASRec sampled, softmax: sampled}
  - SRGNN
  - {model: SRGNN, label: SRGNN sampled, softmax: sampled}
