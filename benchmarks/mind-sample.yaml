# The text models on a small sample: 5,000 impressions of MINDsmall's training days, with titles and categories only.
# The last day is the test. First:
#   newsfb convert mind FOLDER --name mind-sample --encoder sentence-transformers/all-MiniLM-L6-v2
title: Text models on a sample of MIND
dataset: mind-sample
protocol: impression
seeds: 3
compare: [impressionauc]
columns: [impressionauc, impressionmrr, ndcg@5, ndcg@10]
baselines: [ContentMean]
models:
  - ContentMean
  - {model: NRMS, label: NRMS before training, epochs: 0, seeds: 1}
  - NRMS
  - NAML
  - LSTUR
  - TempRec
  - CARFeedback
  - MINER
  - {model: NPA, seeds: 1}
  - {model: NRMS, label: NRMS without vectors, use_vectors: false, seeds: 1}
