# What `tune` searches unless the file has a `search`. A model without an entry takes its nearest base class's,
# or else any_learner if it learns. A list holds choices, and low and high give a range.
any_learner: &learner
  learning_rate: {low: 0.0003, high: 0.02, log: true}

CARFeedback: *learner  # and CAR
CARTrend:
  learning_rate: {low: 0.0005, high: 0.01, log: true}
NRMS: &text
  learning_rate: {low: 0.0001, high: 0.01, log: true}
  embedding_size: &sizes [32, 64, 128]
  dropout_prob: &dropout [0.0, 0.1, 0.2, 0.3, 0.5]
NAML: *text
LSTUR: *text
NPA: *text
MINER: *text
TempRec: {<<: *text, recent_clicks: [1, 2, 3, 5]}
DUMN: {<<: *learner, embedding_size: [16, 32, 64], triplet_weight: {low: 0.01, high: 1.0, log: true}}
TailNet: {<<: *learner, embedding_size: *sizes, dropout_prob: *dropout}

GRU4Rec: {<<: *learner, embedding_size: *sizes, hidden_size: [64, 128, 256], dropout_prob: *dropout}
NARM: {<<: *learner, embedding_size: *sizes, dropout_probs: [[0.0, 0.0], [0.1, 0.25], [0.25, 0.5]]}
SASRec: {<<: *learner, hidden_size: *sizes, n_layers: [1, 2], hidden_dropout_prob: *dropout, attn_dropout_prob: *dropout}
STAMP: &sized {<<: *learner, embedding_size: *sizes}
FPMC: *sized
BPR: *sized
SRGNN: {<<: *sized, step: [1, 2]}
SGNNHN: *sized

RecentPop: {window: [10min, 30min, 1h, 3h, 6h, 1d]}
Markov: {half_life: [15min, 1h, 4h, 1d, 7d, ~]}
CBCF: {content_weight: [0.01, 0.03, 0.1, 0.3, 0.6]}
SessionItemKNN: {alpha: [0.3, 0.5, 0.75, 1.0], shrink: [0.0, 20.0, 100.0]}
ItemKNN: {k: [50, 100, 200, 500], shrink: [0.0, 10.0, 100.0]}
EASE: {reg_weight: {low: 1.0, high: 2000.0, log: true}}
VSKNN:
  <<: &neighbours {sample_size: [500, 1000, 2500], neighbours: [100, 500, 1000]}
  position_power: [1.0, 2.0]
  match_power: [1.0, 2.0]
  idf_weight: [0.0, 1.0]
STAN: &stan
  <<: *neighbours
  position_scale: &clicks {low: 0.3, high: 6.0, log: true}
  distance_scale: *clicks
  time_scale: [1h, 6h, 1d, 10d, 100d]
VSTAN: {<<: *stan, match_scale: *clicks, idf_weight: [0.0, 1.0]}
