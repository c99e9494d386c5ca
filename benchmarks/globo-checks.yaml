# Does CARTrend's lead hold without back-dated articles, and under the default protocol?
title: Globo, further checks of CARTrend
dataset: globo-meta
columns: [hit@20, ndcg@20]
models:
  - {model: RecentPop, <<: &paper {protocol: paper, track: live, folds: [2, 4]}}
  - {model: STAN, <<: *paper}
  - {model: CARTrend, <<: *paper}
  - {model: RecentPop, label: RecentPop news, <<: &news {protocol: news, train_period: 3d, track: live}}
  - {model: STAN, label: STAN news, <<: *news}
  - {model: CARTrend, label: CARTrend news, <<: *news}
  - {model: STAN, label: STAN frozen, <<: &frozen {protocol: news, train_period: 3d}}
  - {model: GRU4Rec, label: GRU4Rec frozen, softmax: sampled, <<: *frozen}
  - {model: CARFeedback, label: CARFeedback frozen, <<: *frozen}
  - {model: CARTrend, label: CARTrend frozen, <<: *frozen}
