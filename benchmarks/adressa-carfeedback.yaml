# Table 3 of Gong and Zhu, SIGIR 2022. First: newsfb convert adressa PATH
# The paper has the first twenty days of 2017, and 250-dimensional title vectors.
title: Positive, negative and neutral feedback on Adressa
dataset: adressa
protocol: paper
seeds: 3
columns: [hit@20, ndcg@20, ild@20, unexp@20]
models:
  - CBCF
  - STAN
  - GRU4Rec
  - SASRec
  - SRGNN
  - SGNNHN
  - STAMP
  - CARFeedback
  - TCAR
  - {model: TCAR, label: no neutral feedback, use_click_time: false, use_publish_time: false}
  - {model: TCAR, label: no positive feedback, use_reading_time: false}
  - {model: TCAR, label: no negative feedback, use_negative_loss: false}
  - {model: TCAR, label: random negatives, negatives: uniform}
published:
  source: Gong and Zhu, SIGIR 2022, Table 3
  dataset: adressa
  protocol: paper
  track: frozen
  figures:
    CBCF: {hit@20: 0.0957, ndcg@20: 0.0341, ild@20: 0.2337, unexp@20: 0.2509}
    STAN: {hit@20: 0.1130, ndcg@20: 0.0500, ild@20: 0.2409, unexp@20: 0.2407}
    GRU4Rec: {hit@20: 0.1120, ndcg@20: 0.0511, ild@20: 0.8170, unexp@20: 0.6949}
    SASRec: {hit@20: 0.1205, ndcg@20: 0.0509, ild@20: 0.7856, unexp@20: 0.8010}
    SRGNN: {hit@20: 0.1152, ndcg@20: 0.0536, ild@20: 0.8611, unexp@20: 0.4754}
    SGNNHN: {hit@20: 0.1285, ndcg@20: 0.0562, ild@20: 0.8403, unexp@20: 0.8059}
    STAMP: {hit@20: 0.1287, ndcg@20: 0.0575, ild@20: 0.8445, unexp@20: 0.5728}
    TCAR: {hit@20: 0.1658, ndcg@20: 0.0730, ild@20: 0.8085, unexp@20: 0.8279}
    no neutral feedback: {hit@20: 0.1344, ndcg@20: 0.0613, ild@20: 0.8204, unexp@20: 0.8243}
    no positive feedback: {hit@20: 0.1619, ndcg@20: 0.0690, ild@20: 0.8249, unexp@20: 0.8333}
    no negative feedback: {hit@20: 0.1658, ndcg@20: 0.0720, ild@20: 0.8237, unexp@20: 0.8267}
    random negatives: {hit@20: 0.1646, ndcg@20: 0.0693, ild@20: 0.8234, unexp@20: 0.8346}
