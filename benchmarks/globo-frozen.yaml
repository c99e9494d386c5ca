# Gong and Zhu's Table 3 on Globo, with our own models and the strongest simple baselines beside it.
title: Globo, frozen track
dataset: globo-meta
protocol: paper
seeds: 3
baselines: [Pop, Markov, CBCF, STAN, GRU4Rec, SASRec, STAMP, SRGNN, SGNNHN]
models:
  - Pop
  - Markov
  - CBCF
  - STAN
  - GRU4Rec: &sampled {softmax: sampled}
  - SASRec: *sampled
  - STAMP: {<<: *sampled, seeds: 1}
  - SRGNN: {<<: *sampled, seeds: 1}
  - SGNNHN: {seeds: 1}
  - TCAR: *sampled
  - {model: GRU4Rec, label: GRU4Rec with freshness, freshness: true}
  - CARFeedback
  - CARTrend
published:
  source: Gong and Zhu, SIGIR 2022, Table 3 (all 45,000 articles, with content vectors)
  figures:
    CBCF: {hit@20: 0.1185, ndcg@20: 0.0474, ild@20: 0.3874, unexp@20: 0.3730}
    STAN: {hit@20: 0.1273, ndcg@20: 0.0647, ild@20: 0.3087, unexp@20: 0.2921}
    GRU4Rec: {hit@20: 0.1280, ndcg@20: 0.0599, ild@20: 0.9377, unexp@20: 0.9771}
    SASRec: {hit@20: 0.1409, ndcg@20: 0.0620, ild@20: 0.9864, unexp@20: 0.9690}
    SRGNN: {hit@20: 0.1280, ndcg@20: 0.0627, ild@20: 0.9248, unexp@20: 0.6383}
    SGNNHN: {hit@20: 0.1414, ndcg@20: 0.0611, ild@20: 0.9415, unexp@20: 0.9467}
    STAMP: {hit@20: 0.1435, ndcg@20: 0.0698, ild@20: 0.7980, unexp@20: 0.8437}
    TCAR: {hit@20: 0.1852, ndcg@20: 0.0936, ild@20: 0.8702, unexp@20: 0.8358}
