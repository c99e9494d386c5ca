# CARTrend on the sample of mind-sample.yaml, with and without the test day's earlier clicks.
title: CARTrend on a sample of MIND
dataset: mind-sample
protocol: impression
seeds: 3
compare: [impressionauc]
columns: [impressionauc, impressionmrr, ndcg@5, ndcg@10]
baselines: [ContentMean]
models:
  - ContentMean
  - {model: CARTrend, label: CARTrend frozen}
  - {model: CARTrend, label: CARTrend live, track: live}
