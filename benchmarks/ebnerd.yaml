# The usual table of EB-NeRD (Kruse et al., RecSys Challenge 2024), on the publisher's task. First:
#   newsfb convert ebnerd ebnerd_small.zip --encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
# Leave out the test set, whose labels are hidden: the validation week is then the test, and the end of the training
# week validates. The leaderboard's figures are for the hidden week, so none stands beside these.
title: News recommenders on EB-NeRD
dataset: ebnerd
protocol: impression
seeds: 3
compare: [impressionauc]
columns: [impressionauc, impressionmrr, ndcg@5, ndcg@10]
models: [Pop, ContentMean, NPA, NAML, LSTUR, NRMS, MINER, TempRec, CARFeedback, CARTrend]
