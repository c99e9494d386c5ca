# Our keys, with their defaults. docs/settings.md describes them.
everywhere:
  data_path: atomic_files
  model_dir: ~
  result_file: ~
  export_dir: ~
  prediction_file: ~
  log_tensorboard: True
  protocol: news
  fold: 1
  track: frozen
  head_share: 0.2
  tail_preference: False
  tail_proportion: False
  softmax: full

# Under the news, paper and impression protocols. Those of data/protocol.py join them.
under_a_protocol:
  USER_ID_FIELD: user_id
  MAX_ITEM_LIST_LENGTH: 20
  topk: [20]
  epochs: 30
  stopping_step: 2
  export_at: cut
  catch_up: True
  catch_up_epochs: ~
  update_period: 1h
  update_epochs: 3
  update_batch_size: 256
  history: session
  history_order: original
  user: last_article
  use_context: True
  batches: requests
  pairs_per_user: ~
  negatives: uniform
  negative_window: 300
  negative_count: 0
  softmax_samples: 512
  fast_path: True
  diversity: 0.0
  long_tail: 0.0
  repeatable: True
  eval_args: {mode: full}

choices:
  protocol: [news, paper, impression, recbole]
  track: [frozen, live]
  export_at: [cut, end]
  softmax: [full, sampled]
  history: [session, reader]
  history_order: [original, reversed, shuffled]
  user: [last_article, reader]
  batches: [requests, users]
  negatives: [skipped, window, uniform, popularity]
  cases: [all, last]
  candidates: [out, clicked, clicked_or_new]
  split_by: [start, end]
  feedback_histories: [all, implicit, merged]
  feedback_fusion: [gate, concat, cross, ffn, attention]
  triplet_mining: [hardest, random]
  learner: [adam, adamw, sgd, adagrad, rmsprop, sparse_adam, muon]

# The least and the greatest value; ~ is no limit. A least value with a point allows fractions.
ranges:
  fold: [1, ~]
  folds: [1, ~]
  epochs: [0, ~]
  seed: [0, 4294967295]
  train_batch_size: [1, ~]
  eval_batch_size: [1, ~]
  MAX_ITEM_LIST_LENGTH: [1, 10000]
  learning_rate: [0, ~]
  valid_share: [0.0, 0.9]
  train_fraction: [0.000001, 1]
  head_share: [0, 1]
  sample_cases: [1, ~]
  pairs_per_user: [1, ~]
  pretrain_epochs: [0, ~]
  softmax_samples: [1, ~]
  negative_window: [1, ~]
  negative_count: [0, ~]
  update_epochs: [0, ~]
  update_batch_size: [1, ~]
  catch_up_epochs: [1, ~]
  diversity: [0.0, ~]
  long_tail: [0.0, ~]
  embedding_size: [1, ~]
  dropout_prob: [0.0, 1]
  id_dropout_prob: [0.0, 1]
  hidden_size: [2, ~]
  shortlist_size: [1, 10000]
  rivals: [1, 1000]
  max_examples: [1, ~]
  max_clicks: [1, ~]
  click_memory: [1, 268435456]
  average_steps: [1, ~]
  luck_penalty: [0.0, ~]
  n_heads: [1, ~]
  recent_clicks: [1, ~]
  memory_slots: [1, ~]
  memory_size: [1, ~]
  memory_temperature: [0.001, ~]
