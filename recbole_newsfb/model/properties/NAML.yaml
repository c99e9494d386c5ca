use_abstracts: True             # (bool) The other keys are TextRecommender's.
use_categories: True            # (bool)
