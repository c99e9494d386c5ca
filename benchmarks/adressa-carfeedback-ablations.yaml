# Tables 4 and 5 and Figure 4 of Gong and Zhu, SIGIR 2022. First: newsfb convert adressa PATH
# TCAR has no switch for three of their variants, which appear with their published figures alone.
title: Ablations of TCAR on Adressa
dataset: adressa
protocol: paper
seeds: 3
columns: [hit@20, ndcg@20, ild@20, unexp@20]
baselines: [TCAR]
models:
  - TCAR
  - CPRS
  - {model: TCAR, label: no start time, use_click_time: false}
  - {model: TCAR, label: no publish time, use_publish_time: false}
  - {model: TCAR, label: no neutral feedback, use_click_time: false, use_publish_time: false}
  - {model: TCAR, label: negative weight 0.001, negative_weight: 0.001}
  - {model: TCAR, label: negative weight 0.1, negative_weight: 0.1}
  - {model: TCAR, label: negative weight 1, negative_weight: 1.0}
  - {model: TCAR, label: 100 negatives, negative_count: 100}
  - {model: TCAR, label: 200 negatives, negative_count: 200}
published:
  source: Gong and Zhu, SIGIR 2022, Tables 4 and 5 and Figure 4
  dataset: adressa
  protocol: paper
  track: frozen
  figures:
    TCAR: {hit@20: 0.1658, ndcg@20: 0.0730, ild@20: 0.8085, unexp@20: 0.8279}
    CPRS: {hit@20: 0.0812, ndcg@20: 0.0371, ild@20: 0.8191, unexp@20: 0.8109}
    reading speed: {hit@20: 0.1641, ndcg@20: 0.0674, ild@20: 0.8457, unexp@20: 0.8245}
    reading time as a scalar: {hit@20: 0.1603, ndcg@20: 0.0705, ild@20: 0.8293, unexp@20: 0.8220}
    separate calendars: {hit@20: 0.1620, ndcg@20: 0.0727, ild@20: 0.8310, unexp@20: 0.8215}
    no start time: {hit@20: 0.1620, ndcg@20: 0.0726, ild@20: 0.8325, unexp@20: 0.8415}
    no publish time: {hit@20: 0.1344, ndcg@20: 0.0613, ild@20: 0.8204, unexp@20: 0.8243}
    no neutral feedback: {hit@20: 0.1353, ndcg@20: 0.0612, ild@20: 0.8280, unexp@20: 0.8276}
    negative weight 0.001: {hit@20: 0.1503}
    negative weight 0.1: {hit@20: 0.1240}
    negative weight 1: {hit@20: 0.1032}
    100 negatives: {hit@20: 0.1661}
    200 negatives: {hit@20: 0.1652}
