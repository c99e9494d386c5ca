embedding_size: 64              # (int) Size of the item embeddings and of the GRU.
learning_rate: 0.008            # (float) Adam's.
dropout_prob: 0.3               # (float) Dropout on the item embeddings and on the read-out.
shared_output: True             # (bool) Learn the output vectors partly through the input ones.
tail_preference: True           # (bool) The preference mechanism. False is the paper's ablation.
head_share: 0.2                 # (float) The share of the clicked items that is head.
