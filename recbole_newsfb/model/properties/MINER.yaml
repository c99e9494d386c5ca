n_heads: 4                      # (int) Attention heads over a title's words. The other keys are TextRecommender's.
interests: 32                   # (int) The paper's K.
category_attention: True        # (bool) Attend more to the clicks whose category is like the candidate's.
disagreement_weight: 0.8        # (float) The weight of the loss that keeps the interests apart.
