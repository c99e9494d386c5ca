# Does the sampled softmax cost accuracy? Each model with its own loss, and sampled.
title: Globo, full and sampled softmax
dataset: globo-meta
protocol: paper
fold: 4
columns: [hit@20, ndcg@20]
models:
  - {model: GRU4Rec, softmax: full}
  - {model: GRU4Rec, label: GRU4Rec sampled, softmax: sampled}
  - {model: SASRec, softmax: full}
  - {model: SASRec, label: SASRec sampled, softmax: sampled}
  - {model: CARFeedback, softmax: full}
  - {model: CARFeedback, label: CARFeedback sampled}
