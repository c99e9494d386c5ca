train_neg_sample_args: ~        # (dict) Unused: the model only counts.
