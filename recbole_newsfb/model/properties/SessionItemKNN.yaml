alpha: 0.8                      # (float) 0.5 is the cosine, and 1 does not hold popular articles back.
shrink: 20.0                    # (float) Added to the counts, against chance pairs of rare articles.
