sample_size: 500                # (int) m: the most recent sessions that are compared. ~ is all.
neighbours: 500                 # (int) k: the most similar of them, which vote. ~ is all.
position_scale: 0.7             # (float) λ1, in clicks: how fast the session's earlier clicks fade.
time_scale: 2h                  # (str) λ2: how fast older neighbours fade. ~ is not at all.
decay_floor: 0.001              # (float) The least that a neighbour's age leaves of its similarity.
distance_scale: 0.7             # (float) λ3, in clicks: how fast votes fade away from the shared article.
for_shops: {sample_size: 2500, distance_scale: 1.5, time_scale: ~}  # where the catalogue turns over slowly
