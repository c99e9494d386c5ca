match_scale: 3.0                # (float) λ4, in clicks: how fast neighbours that share only earlier clicks fade.
idf_weight: 0.0                 # (float) λ5: the lift for rare articles. The other keys are STAN's.
