# Wu et al., "Is News Recommendation a Sequential Recommendation Task?", SIGIR 2022. First: newsfb convert mind PATH
# The paper tests on MIND-large's hidden set, with 400 dimensions and GloVe vectors. Its other dataset is private.
title: TempRec on MIND
dataset: mind
protocol: impression
seeds: 3
columns: [impressionauc, impressionmrr, ndcg@5, ndcg@10]
baselines: [NRMS]
use_vectors: false  # their similarity is blind to order, and is not in the paper
models:
  - NRMS
  - {model: NRMS, label: NRMS with positions, use_positions: true}
  - {model: NRMS, label: NRMS with a causal mask, causal_mask: true}
  - {model: NRMS, label: causal and reversed, causal_mask: true, history_order: reversed}
  - {model: NRMS, label: causal and shuffled, causal_mask: true, history_order: shuffled}
  - TempRec
  - {model: TempRec, label: TempRec with K = 1, recent_clicks: 1}
  - {model: TempRec, label: TempRec with K = 5, recent_clicks: 5}
  - {model: TempRec, label: TempRec with w unclamped, clamp_penalty: false}
  - LSTUR
  - {model: LSTUR, label: LSTUR reversed, history_order: reversed}
  - {model: LSTUR, label: LSTUR shuffled, history_order: shuffled}
  - {model: LSTUR, label: TempRec on LSTUR, recency_penalty: true}
published:
  source: Wu et al., arXiv 2108.08984v2, on MIND-large, taken from a summary of the paper
  dataset: mind
  protocol: impression
  track: frozen
  figures:
    NRMS: {impressionauc: 0.6822, ndcg@10: 0.4215}
    NRMS with positions: {impressionauc: 0.6813, ndcg@10: 0.4207}
    NRMS with a causal mask: {impressionauc: 0.6767, ndcg@10: 0.4174}
    causal and shuffled: {impressionauc: 0.6806, ndcg@10: 0.4192}
    TempRec: {impressionauc: 0.6877, ndcg@10: 0.4258}
    LSTUR: {impressionauc: 0.6843, ndcg@10: 0.4227}
    LSTUR shuffled: {impressionauc: 0.6876, ndcg@10: 0.4255}
    TempRec on LSTUR: {impressionauc: 0.6899, ndcg@10: 0.4278}
    DAN: {impressionauc: 0.6796, ndcg@10: 0.4195}
