# What comes from feedback, and what from each part of freshness?
title: Globo, feedback and freshness
dataset: globo-meta
protocol: paper
baselines: [GRU4Rec]
columns: [hit@20, ndcg@20]
models:
  - GRU4Rec: {softmax: sampled}
  - {model: GRU4Rec, label: GRU4Rec with age alone, freshness: true, freshness_metadata: false, freshness_clicks: false}
  - {model: GRU4Rec, label: GRU4Rec with freshness, freshness: true}
  - {model: CAR, label: CAR with freshness, freshness: true}
  - {model: CARFeedback, label: CARFeedback without the context, use_context: false}
  - CARFeedback
