# Table 1 of Liu and Zheng, RecSys 2020, and their mechanism on two other models. First: newsfb convert 30music PATH
# The paper does not state its filters for 30Music, so the protocol has YOOCHOOSE's.
title: TailNet on 30Music
dataset: 30music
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
  dataset: 30music
  protocol: paper
  track: frozen
  figures:
    Pop: {mrr@20: 0.0018, recall@20: 0.0069, coverage@20: 0.0001, tailcoverage@20: 0.0000, tail@20: 0.0000}
    SPop: {mrr@20: 0.0820, recall@20: 0.1898, coverage@20: 0.1552, tailcoverage@20: 0.1055, tail@20: 0.2016}
    SessionItemKNN: {mrr@20: 0.1571, recall@20: 0.3768, coverage@20: 0.7514, tailcoverage@20: 0.7904, tail@20: 0.5460}
    FPMC: {mrr@20: 0.0917, recall@20: 0.1447, coverage@20: 0.8437, tailcoverage@20: 0.9745, tail@20: 0.6000}
    BPR: {mrr@20: 0.0697, recall@20: 0.1225, coverage@20: 0.4962, tailcoverage@20: 0.8695, tail@20: 0.1994}
    GRU4Rec: {mrr@20: 0.2045, recall@20: 0.3912, coverage@20: 0.3660, tailcoverage@20: 0.2618, tail@20: 0.1864}
    NARM: {mrr@20: 0.2019, recall@20: 0.3668, coverage@20: 0.4551, tailcoverage@20: 0.3699, tail@20: 0.3084}
    STAMP: {mrr@20: 0.1312, recall@20: 0.2334, coverage@20: 0.1410, tailcoverage@20: 0.0381, tail@20: 0.1295}
    RepeatNet: {mrr@20: 0.1801, recall@20: 0.3301, coverage@20: 0.3224, tailcoverage@20: 0.2449, tail@20: 0.2306}
    SRGNN: {mrr@20: 0.2728, recall@20: 0.3786, coverage@20: 0.4059, tailcoverage@20: 0.2871, tail@20: 0.2048}
    TailNet without the mechanism: {mrr@20: 0.2862, recall@20: 0.3900, coverage@20: 0.3453, tailcoverage@20: 0.2133, tail@20: 0.1156}
    TailNet-proportion: {mrr@20: 0.2791, recall@20: 0.3729, coverage@20: 0.3855, tailcoverage@20: 0.2537, tail@20: 0.1985}
    TailNet: {mrr@20: 0.2870, recall@20: 0.3834, coverage@20: 0.4786, tailcoverage@20: 0.4010, tail@20: 0.3213}
