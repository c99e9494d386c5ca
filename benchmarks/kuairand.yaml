# Real unclicks, play times, likes and dislikes: KuaiRand-Pure's standard log from 25 April 2022 on. docs/datasets.md
# has the command that converts it. Every row is compared with DUMN. For the last two groups, run the file again with
# --baselines=CARFeedback or --baselines=CARTrend, which trains nothing.
title: KuaiRand, with real feedback
dataset: kuairand
protocol: impression
track: live
test_start: 2022-05-04T16:00Z
seeds: 3
metrics: [PooledAUC, ReaderAUC, PooledLogLoss]
compare: [pooledauc, readerauc]
baselines: [DUMN]
models:
  - DUMN
  - DIN
  # The best of six settings on days before the cut. As for DUMN, daily updates beat hourly ones, and none.
  - model: DIN
    label: DIN tuned
    mlp_hidden_size: [80, 40]
    learning_rate: 0.01
    train_batch_size: 1024
    weight_decay: 0.0001
    update_period: 1d
    update_epochs: 1
    update_batch_size: 1024
  # A second epoch gains DUMN next to nothing, so its ablations save it. One seed shows the first three's losses.
  - {<<: &dumn {model: DUMN, epochs: 1}, label: no counts, use_counts: false, seeds: 1}
  - {<<: *dumn, label: no context, use_context: false, seeds: 1}
  - {<<: *dumn, label: clicks only, feedback_histories: clicks, seeds: 1}
  - {<<: *dumn, label: clicks and unclicks only, feedback_histories: implicit}
  - {<<: *dumn, label: no purification, use_purification: false}
  - {<<: *dumn, label: no memory, use_memory: false}
  - {<<: *dumn, label: no gate, feedback_fusion: concat}
  - {<<: *dumn, label: no triplet loss, use_triplet_loss: false}
  # These two do not count a reader's unclicks, which tell how much a reader clicks: compare them by readerauc.
  - &feedback {model: CARFeedback, <<: &ranker {metrics: [ReaderAUC, PooledAUC], update_period: ~}, epochs: 1}
  - {<<: *feedback, label: CARFeedback without reading times, use_reading_time: false}
  - {<<: *feedback, label: CARFeedback without skips, use_negative_loss: false}
  - &trend {model: CARTrend, <<: *ranker}
  - {<<: *trend, label: CARTrend without feedback, without: [feedback], use_reading_time: false}
