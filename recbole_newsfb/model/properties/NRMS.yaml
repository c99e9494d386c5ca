n_heads: 4                      # (int) Attention heads. They must divide embedding_size. The other keys are TextRecommender's.
use_positions: False            # (bool) Add a learned vector for each place in the history.
causal_mask: False              # (bool) Let a click attend only to earlier ones.
