embedding_size: 64              # (int) Size of word, article and reader vectors. Gong and Zhu have 256.
n_heads: 4                      # (int) Attention heads over a title's words. They must divide embedding_size.
attention_size: 32              # (int) Hidden size of the poolings over clicks.
dropout_prob: 0.2               # (float) Dropout on a title's word vectors.
use_ids: False                  # (bool) Give every body an id embedding, not only those without a content vector.
speed_embedding_size: 50        # (int) Size of a row for a level of reading speed.
satisfaction_size: 100          # (int) Size of the head that predicts the next reading speed.
satisfaction_weight: 0.4        # (float) The weight of that head's loss.
learning_rate: 0.004            # (float) RecBole's 0.001 learns slowly with batches of 2,048.
