# TempRec's experiment on order (Wu et al., SIGIR 2022), on the sample of mind-sample.yaml.
# The similarity that the models start from is blind to order, so the last rows do without it.
title: Whether order matters, on a sample of MIND
dataset: mind-sample
protocol: impression
seeds: 3
compare: [impressionauc]
columns: [impressionauc, ndcg@10]
baselines: [LSTUR]
models:
  - LSTUR
  - {model: LSTUR, label: LSTUR reversed, history_order: reversed}
  - {model: LSTUR, label: LSTUR shuffled, history_order: shuffled}
  - {model: LSTUR, label: TempRec on LSTUR, recency_penalty: true}
  - NRMS
  - {model: NRMS, label: NRMS with positions, use_positions: true}
  - {model: NRMS, label: NRMS with a causal mask, causal_mask: true}
  - TempRec
  - {model: LSTUR, label: bare LSTUR, use_similarity: false, seeds: 2}
  - {model: LSTUR, label: bare LSTUR reversed, use_similarity: false, history_order: reversed, seeds: 2}
  - {model: LSTUR, label: bare LSTUR shuffled, use_similarity: false, history_order: shuffled, seeds: 2}
  - {model: NRMS, label: bare NRMS, use_similarity: false, seeds: 2}
  - {model: TempRec, label: bare TempRec, use_similarity: false, seeds: 2}
