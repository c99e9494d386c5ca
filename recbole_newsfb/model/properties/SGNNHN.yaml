embedding_size: 64              # (int) Size of the article, position and star vectors.
step: 1                         # (int) Layers of the star graph network.
scale: 12.0                     # (float) τ, the factor on the cosine.
learning_rate: 0.004            # (float) It falls to 0 within each epoch.
