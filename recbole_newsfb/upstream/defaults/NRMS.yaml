loss_type: CE                   # (str) CE (a softmax over all items), or NCE or BCE against the column negative_items.
