# The live leaderboard. See docs/results.md for how the two datasets are converted.
title: Globo, live track
dataset: globo
protocol: paper
track: live
baselines: [RecentPop, Markov, VSKNN, STAN, VSTAN, GRU4Rec]
models:
  - RecentPop
  - Markov
  - VSKNN
  - STAN
  - VSTAN
  - {model: GRU4Rec, softmax: sampled, <<: &once {epochs: 1, valid_share: 0}}
  - model: GRU4Rec
    label: GRU4Rec with freshness
    # Chosen with GRU4Rec, on the days before the tests of folds 1 and 2.
    <<: &fresh
      <<: *once
      freshness: true
      learning_rate: 0.005
      update_period: 20min
      update_epochs: 2
      update_layer_share: 0.2
    embedding_size: 128
    dropout_prob: 0.1
    epochs: 2
  - {model: CARFeedback, <<: *fresh}
  - {model: TempRec, label: TempRec with freshness, <<: *fresh}
  - {model: TailNet, label: TailNet with freshness, <<: *fresh}
  - {model: DUMN, label: DUMN with freshness, <<: *fresh}
  - CARTrend
published:
  source: Moreira et al., Transformers4Rec, RecSys 2021, Table 2 (hourly updates, all 16 days)
  figures:
    XLNet with side features: {hit@20: 0.6721, ndcg@20: 0.3675}
    GRU4Rec: {hit@20: 0.6632, ndcg@20: 0.3549}
    STAN: {hit@20: 0.6681, ndcg@20: 0.3570}
    VSTAN: {hit@20: 0.6668, ndcg@20: 0.3586}
    VSKNN: {hit@20: 0.6601, ndcg@20: 0.3511}
