popularity_weight: 0.0001       # (float) Breaks ties by recent popularity, at this share of the best score. 0 is off.
popularity_half_life: 15min     # (str) How fast a click stops counting as recent.
click_memory: 262144            # (int) The latest clicks that are kept. It rises to hold all of the dataset's.
needs_protocol: True            # (bool) It needs everyone's clicks in time order, which RecBole's splits lack.
