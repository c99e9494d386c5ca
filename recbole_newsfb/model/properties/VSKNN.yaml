sample_size: 250                # (int) m: the most recent sessions that are compared. ~ is all.
neighbours: 250                 # (int) k: the most similar of them, which vote. ~ is all.
position_power: 2.0             # (float) How much more the session's later clicks count towards similarity.
match_power: 2.0                # (float) How fast neighbours that share only earlier clicks fade.
idf_weight: 0.0                 # (float) The lift for rare articles.
for_shops: {sample_size: 2500, neighbours: 500}  # where the catalogue turns over slowly
