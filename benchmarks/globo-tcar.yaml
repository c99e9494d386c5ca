# Gong and Zhu's ablations, on their own model, and that model on Globo's own clock.
title: Globo, TCAR's ablations
dataset: globo-meta
protocol: paper
seeds: 3
softmax: sampled
baselines: [TCAR]
models:
  - TCAR
  - {model: TCAR, label: no neutral, use_click_time: false, use_publish_time: false}
  - {model: TCAR, label: no positive, use_reading_time: false}
  - {model: TCAR, label: no negative, use_negative_loss: false, negative_count: 0}
  - {model: TCAR, label: random negatives, negatives: uniform}
  - {model: TCAR, label: local clock, publish_time_zone: America/Sao_Paulo}
published:
  source: Gong and Zhu, SIGIR 2022, Table 3 (all 45,000 articles, with content vectors)
  figures:
    TCAR: {hit@20: 0.1852, ndcg@20: 0.0936, ild@20: 0.8702, unexp@20: 0.8358}
    no neutral: {hit@20: 0.1460, ndcg@20: 0.0727, ild@20: 0.8362, unexp@20: 0.8142}
    no positive: {hit@20: 0.1817, ndcg@20: 0.0907, ild@20: 0.8685, unexp@20: 0.8252}
    no negative: {hit@20: 0.1821, ndcg@20: 0.0940, ild@20: 0.8927, unexp@20: 0.8489}
    random negatives: {hit@20: 0.1847, ndcg@20: 0.0933, ild@20: 0.8739, unexp@20: 0.8317}
