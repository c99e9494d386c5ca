# Table 3 of Gong and Zhu, SIGIR 2022. First: newsfb convert mind PATH
# MIND logs no reading time. Nor has it publish times, which the authors crawled for themselves.
title: Positive, negative and neutral feedback on MIND
dataset: mind
protocol: paper
seeds: 3
columns: [hit@20, ndcg@20, ild@20, unexp@20]
models:
  - CBCF
  - STAN
  - GRU4Rec
  - SASRec
  - SRGNN
  - SGNNHN
  - STAMP
  - CARFeedback
  - TCAR
  - {model: TCAR, label: no neutral feedback, use_click_time: false, use_publish_time: false}
  - {model: TCAR, label: no negative feedback, use_negative_loss: false}
  - {model: TCAR, label: random negatives, negatives: uniform}
published:
  source: Gong and Zhu, SIGIR 2022, Table 3
  dataset: mind
  protocol: paper
  track: frozen
  figures:
    CBCF: {hit@20: 0.0315, ndcg@20: 0.0110, ild@20: 0.7166, unexp@20: 0.6039}
    STAN: {hit@20: 0.0312, ndcg@20: 0.0142, ild@20: 0.3193, unexp@20: 0.1064}
    GRU4Rec: {hit@20: 0.0338, ndcg@20: 0.0132, ild@20: 0.8662, unexp@20: 0.8578}
    SASRec: {hit@20: 0.0355, ndcg@20: 0.0139, ild@20: 0.8562, unexp@20: 0.8654}
    SRGNN: {hit@20: 0.0334, ndcg@20: 0.0144, ild@20: 0.8706, unexp@20: 0.4508}
    SGNNHN: {hit@20: 0.0366, ndcg@20: 0.0122, ild@20: 0.8775, unexp@20: 0.4514}
    STAMP: {hit@20: 0.0371, ndcg@20: 0.0151, ild@20: 0.8452, unexp@20: 0.7544}
    TCAR: {hit@20: 0.0495, ndcg@20: 0.0211, ild@20: 0.8813, unexp@20: 0.8617}
    no neutral feedback: {hit@20: 0.0445, ndcg@20: 0.0198, ild@20: 0.8779, unexp@20: 0.8415}
    no negative feedback: {hit@20: 0.0471, ndcg@20: 0.0180, ild@20: 0.8808, unexp@20: 0.8623}
    random negatives: {hit@20: 0.0457, ndcg@20: 0.0204, ild@20: 0.8858, unexp@20: 0.8680}
