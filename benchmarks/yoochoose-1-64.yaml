# The customary split of YOOCHOOSE 1/64. First: newsfb convert log --train TRAIN --test TEST --name yoochoose-1-64
title: YOOCHOOSE 1/64
dataset: yoochoose-1-64
protocol: given
seeds: 3
compare: [hit@20, mrr@20, tail@20]
columns: [hit@20, mrr@20, coverage@20, tailcoverage@20, tail@20]
baselines: [SPop, Markov, VSKNN, STAN, NARM, STAMP, SRGNN, SGNNHN]
models:
  - SPop
  - Markov
  - VSKNN
  - STAN
  - NARM
  - STAMP
  - SRGNN
  - SGNNHN
  - TailNet
  - {model: TailNet, label: TailNet without the mechanism, tail_preference: false}
  - {model: TailNet, label: TailNet-proportion, tail_preference: false, tail_proportion: true}
  - CARTrend
published:
  source: Wu et al., AAAI 2019, and for SGNNHN, Pan et al., CIKM 2020
  figures:
    SPop: {hit@20: 0.3044, mrr@20: 0.1835}
    NARM: {hit@20: 0.6832, mrr@20: 0.2863}
    STAMP: {hit@20: 0.6874, mrr@20: 0.2967}
    SRGNN: {hit@20: 0.7057, mrr@20: 0.3094}
    SGNNHN: {hit@20: 0.7206, mrr@20: 0.3261}
