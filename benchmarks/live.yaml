# The live leaderboard: every model may know everyone's clicks up to each request. For other data, add --dataset=NAME.
title: Live leaderboard
dataset: adressa
protocol: news
track: live
seeds: 3
models:
  - RecentPop
  - Markov
  - SessionItemKNN
  - VSKNN
  - STAN
  - VSTAN
  - GRU4Rec: {softmax: sampled}
  - STAMP: {softmax: sampled}
  - SASRec: {softmax: sampled}
  - CARFeedback
  - CARTrend
