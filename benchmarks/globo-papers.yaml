# The claims of TempRec's, TailNet's and DUMN's papers, tried on one fold of Globo.
title: Globo, the other three papers
dataset: globo-meta
protocol: paper
fold: 4
softmax: sampled
columns: [hit@20, ndcg@20, coverage@20, tailcoverage@20, tail@20]
models:
  - NRMS
  - TempRec
  - {model: TempRec, label: TempRec unclamped, clamp_penalty: false}
  - TailNet
  - {model: TailNet, label: TailNet without its mechanism, tail_preference: false}
  - {model: TailNet, label: TailNet by proportion, tail_preference: false, tail_proportion: true}
  # Does order matter? On the reader's last ten clicks.
  - &gru {model: GRU4Rec, history: reader, MAX_ITEM_LIST_LENGTH: 10}
  - {<<: *gru, label: GRU4Rec reversed, history_order: reversed}
  - {<<: *gru, label: GRU4Rec shuffled, history_order: shuffled}
  - &sas {model: SASRec, history: reader, MAX_ITEM_LIST_LENGTH: 10}
  - {<<: *sas, label: SASRec reversed, history_order: reversed}
  - {<<: *sas, label: SASRec shuffled, history_order: shuffled}
  # DIN and DeepFM score each article on its own, so these get a sample of the cases, and two epochs each.
  - &dumn {model: DUMN, <<: &pairs {sample_cases: 2000, valid_share: 0, epochs: 2, MAX_ITEM_LIST_LENGTH: 10}}
  - {<<: *dumn, label: DUMN without memory, use_memory: false}
  - {<<: *pairs, model: DeepFM, mlp_hidden_size: [64, 32], train_neg_sample_args: &four {sample_num: 4}}
  - {<<: *pairs, model: DIN, mlp_hidden_size: [64, 32], history: reader, train_neg_sample_args: *four}
