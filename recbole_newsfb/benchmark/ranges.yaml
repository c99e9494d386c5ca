# What `tune` searches unless the file has a `search`. A model without an entry takes its nearest base class's.
any_learner:
  learning_rate: &rate {low: 0.0003, high: 0.02, log: true}
