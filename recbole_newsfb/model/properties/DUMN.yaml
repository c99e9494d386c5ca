embedding_size: 32              # (int) Size of a user or an article. The paper has 16 for each field.
n_heads: 2                      # (int) Attention heads. They must divide embedding_size.
mlp_hidden_size: [64, 32]       # (list of int) The last layers, which run for every candidate. The paper has [200, 80].
target_attention: False         # (bool) Let the candidate take part in the attention, as in the paper. Slow to rank.
feedback_histories: all         # (str) all, implicit (clicks and unclicks), clicks, or merged (all in one list).
use_counts: True                # (bool) The last layers also get the length of each history. Not in the paper.
reader_scale: 0.1               # (float) Scales a reader's own vector, which would soon learn their few rows by heart.
use_last_article: True          # (bool) Where the user is the reader, the last article is one of their fields.
context_size: 8                 # (int) Size of each field of the context, such as the device. Not in the paper.
use_purification: True          # (bool) Take dislikes out of clicks, and likes out of unclicks.
use_memory: True                # (bool) Without it there is no fusion to choose and no triplet loss.
share_memory: False             # (bool) One memory for all histories.
memory_slots: 64                # (int) The paper has 256.
memory_size: 32                 # (int) Size of a slot. The paper has 64.
controller_size: 64             # (int) Hidden size of the read and write heads. The paper has 512.
memory_temperature: 0.2         # (float) Divides the cosines that address the slots. The paper has none, which is 1.
feedback_fusion: gate           # (str) gate, concat, cross, ffn or attention.
use_triplet_loss: True          # (bool) What is written should be like its history and unlike the opposite one.
triplet_mining: hardest         # (str) hardest or random.
triplet_margin: 0.2             # (float) In cosine distance.
triplet_weight: 1.0             # (float) The weight of the triplet loss.
like_seconds: 180.0             # (float) Without explicit likes, a read at least this long is one.
dislike_seconds: 20.0           # (float) Without explicit dislikes, a read shorter than this is one.
history: reader                 # (str) reader (across sessions, where there are reader ids) or session.
MAX_ITEM_LIST_LENGTH: 30        # (int) The latest items of each history. The paper has 100.
learning_rate: 0.005            # (float) As in the paper.
negative_count: 4               # (int) Unclicked rows for each click.
train_neg_sample_args: ~        # (dict) RecBole's way to add those rows, which reads the histories again for each.
signals:
  reader: {user: reader}
protocols:
  impression:                   # few candidates, so the paper's costs are bearable
    target_attention: True
    use_last_article: False
    # Chosen on KuaiRand's validation rows.
    embedding_size: 16
    triplet_weight: 0.1
    learning_rate: 0.01
    train_batch_size: 1024
    weight_decay: 0.0001
    update_period: 1d           # the histories follow the stream, and hourly steps only unsettle the probabilities
    update_epochs: 1
    update_batch_size: 1024
    mlp_hidden_size: [200, 80]
