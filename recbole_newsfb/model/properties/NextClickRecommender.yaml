softmax: sampled                # (str) full or sampled.
train_neg_sample_args: ~        # (dict) Unused: the loss is a softmax.
