# What each group of CARTrend's inputs adds. To be quick: one fold, and fewer examples.
title: CARTrend without each group of inputs
dataset: globo-meta
protocol: paper
fold: 2
max_examples: 60000
epochs: 2
valid_share: 0
columns: [hit@20, ndcg@20]
baselines: [all]
models:
  - &live {model: CARTrend, label: all, track: live}
  - {<<: *live, label: no popularity, without: [popularity]}
  - {<<: *live, label: no context, without: [context]}
  - {<<: *live, label: no transitions, without: [transitions]}
  - {<<: *live, label: no reader, without: [reader]}
  - {<<: *live, label: no age, without: [age]}
  - {<<: *live, label: no category, without: [category]}
  - {<<: *live, label: no feedback, without: [feedback]}
  - {<<: *live, label: no taste, without: [taste]}
  - {<<: *live, label: no session, without: [session]}
