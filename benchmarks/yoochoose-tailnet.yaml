# Table 1 of Liu and Zheng, RecSys 2020, and their mechanism on two other models. First: newsfb convert yoochoose PATH
# The protocol trains on the latest quarter of the examples, as the paper does.
title: TailNet on YOOCHOOSE 1/4
dataset: yoochoose
protocol: paper
seeds: 3
compare: [recall@20]
columns: [recall@20, mrr@20, coverage@20, tailcoverage@20, tail@20]
baselines: [Pop, SPop, SessionItemKNN, FPMC, BPR, GRU4Rec, NARM, STAMP, RepeatNet, SRGNN]
models:
  - Pop
  - SPop
  - SessionItemKNN
  - FPMC
  - BPR
  - GRU4Rec
  - NARM
  - STAMP
  - RepeatNet
  - SRGNN
  - TailNet
  - {model: TailNet, label: TailNet without the mechanism, tail_preference: false}
  - {model: TailNet, label: TailNet-proportion, tail_preference: false, tail_proportion: true}
  - {model: STAMP, label: STAMP with the mechanism, tail_preference: true}
  - {model: SRGNN, label: SRGNN with the mechanism, tail_preference: true}
published:
  source: Liu and Zheng, RecSys 2020, Table 1
  dataset: yoochoose
  protocol: paper
  track: frozen
  figures:
    Pop: {mrr@20: 0.0030, recall@20: 0.0136, coverage@20: 0.0006, tailcoverage@20: 0.0000, tail@20: 0.0000}
    SPop: {mrr@20: 0.1785, recall@20: 0.2718, coverage@20: 0.1959, tailcoverage@20: 0.0929, tail@20: 0.0182}
    SessionItemKNN: {mrr@20: 0.2168, recall@20: 0.5301, coverage@20: 0.6593, tailcoverage@20: 0.6072, tail@20: 0.1465}
    FPMC: {mrr@20: 0.1917, recall@20: 0.4669, coverage@20: 0.7097, tailcoverage@20: 0.8474, tail@20: 0.0683}
    BPR: {mrr@20: 0.1637, recall@20: 0.2377, coverage@20: 0.4482, tailcoverage@20: 0.6832, tail@20: 0.0296}
    GRU4Rec: {mrr@20: 0.2241, recall@20: 0.5958, coverage@20: 0.2579, tailcoverage@20: 0.1171, tail@20: 0.0187}
    NARM: {mrr@20: 0.2888, recall@20: 0.6929, coverage@20: 0.4405, tailcoverage@20: 0.3065, tail@20: 0.0649}
    STAMP: {mrr@20: 0.3033, recall@20: 0.7055, coverage@20: 0.4111, tailcoverage@20: 0.2689, tail@20: 0.0634}
    RepeatNet: {mrr@20: 0.3101, recall@20: 0.7069, coverage@20: 0.3382, tailcoverage@20: 0.1900, tail@20: 0.0462}
    SRGNN: {mrr@20: 0.3064, recall@20: 0.7139, coverage@20: 0.3390, tailcoverage@20: 0.1971, tail@20: 0.0643}
    TailNet without the mechanism: {mrr@20: 0.3064, recall@20: 0.6929, coverage@20: 0.4275, tailcoverage@20: 0.2870, tail@20: 0.0692}
    TailNet-proportion: {mrr@20: 0.2899, recall@20: 0.6704, coverage@20: 0.4386, tailcoverage@20: 0.3032, tail@20: 0.0843}
    TailNet: {mrr@20: 0.3097, recall@20: 0.6941, coverage@20: 0.4551, tailcoverage@20: 0.3231, tail@20: 0.0888}
