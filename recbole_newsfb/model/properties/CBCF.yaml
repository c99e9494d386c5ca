content_weight: 0.01            # (float) The share of content in the score. Gong and Zhu have 0.1.
