embedding_size: 64              # (int) Size of word, article and reader vectors. TempRec's paper has 400.
learning_rate: 0.003            # (float) Adam's.
n_heads: 4                      # (int) Attention heads. They must divide embedding_size.
attention_size: 32              # (int) Hidden size of the pooling over clicks.
dropout_prob: 0.2               # (float) Dropout on a title's word vectors.
use_titles: True                # (bool) Read titles where there are any, in place of content vectors and metadata.
use_ids: False                  # (bool) Give every article an id embedding, not only those without title or vector.
use_positions: False            # (bool) Add a learned vector for each place in the history.
causal_mask: False              # (bool) Let a click attend only to earlier ones.
history: reader                 # (str) reader (across sessions, where there are reader ids) or session.
MAX_ITEM_LIST_LENGTH: 50        # (int) The latest clicks that are read.
loss_type: CE                   # (str) CE (softmax over the catalogue), NCE (over a click and its negatives) or BCE.
protocols:
  impression:
    loss_type: NCE              # (str) One click against negative_count (4) articles skipped beside it.
