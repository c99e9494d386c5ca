# Gong and Zhu's Table 3 on Globo, with CARTrend and the strongest simple baseline beside it.
title: Globo, frozen track
dataset: globo-meta
protocol: paper
stopping_step: 1
softmax: sampled
tune: {trials: 6, sample_cases: 10000}
baselines: [Pop, Markov, CBCF, STAN, GRU4Rec, STAMP, SASRec, SRGNN, SGNNHN]
models:
  - Pop
  - Markov: &untuned {search: {}}
  - CBCF: *untuned
  - STAN: *untuned
  - GRU4Rec: &grid {search: {learning_rate: [0.003, 0.01, 0.03], embedding_size: [16, 32]}}
  - STAMP: *grid
  - SASRec: {<<: *untuned, learning_rate: 0.003}
  - SRGNN: {<<: *untuned, learning_rate: 0.003}
  - SGNNHN: *untuned
  - CARFeedback: *untuned
  - {<<: *untuned, model: CARFeedback, label: as in the paper, use_article_age: false}
  - {<<: *untuned, model: CARFeedback, label: no neutral, use_click_time: false, use_publish_time: false}
  - {<<: *untuned, model: CARFeedback, label: no positive, use_reading_time: false}
  - {<<: *untuned, model: CARFeedback, label: no negative, use_negative_loss: false, negative_count: 0}
  - {<<: *untuned, model: CARFeedback, label: random negatives, negatives: uniform}
  - CARTrend: {<<: *untuned, softmax: full}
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
    as in the paper: {hit@20: 0.1852, ndcg@20: 0.0936, ild@20: 0.8702, unexp@20: 0.8358}
    no neutral: {hit@20: 0.1460, ndcg@20: 0.0727, ild@20: 0.8362, unexp@20: 0.8142}
    no positive: {hit@20: 0.1817, ndcg@20: 0.0907, ild@20: 0.8685, unexp@20: 0.8252}
    no negative: {hit@20: 0.1821, ndcg@20: 0.0940, ild@20: 0.8927, unexp@20: 0.8489}
    random negatives: {hit@20: 0.1847, ndcg@20: 0.0933, ild@20: 0.8739, unexp@20: 0.8317}
