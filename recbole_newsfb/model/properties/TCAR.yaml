embedding_size: 250             # (int) The authors' sizes and training. The other keys are CARFeedback's.
time_embedding_size: 64         # (int)
learning_rate: 0.001            # (float)
train_batch_size: 512           # (int)
epochs: 10                      # (int)
softmax: full                   # (str)
publish_time_zone: ~            # (str) The clock of the publish calendar. ~ is the dataset's time_zone.
use_article_age: False          # (bool) From here on, our additions are turned off.
use_similarity: False           # (bool)
use_context: False              # (bool)
dropout_prob: 0.0               # (float)
id_dropout_prob: 0.0            # (float)
lr_schedule: constant           # (str)
recent_share: 0.0               # (float)
signals: {}
sources:
  globo:
    publish_time_zone: Etc/GMT-5  # (str) UTC+5, our estimate of the clock that the authors' code ran on.
    epochs: 1                   # (int) They set the epoch by hand. On validation data a second one gained nothing.
    valid_share: 0.0            # (float)
