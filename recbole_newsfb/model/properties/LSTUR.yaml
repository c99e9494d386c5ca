use_categories: True            # (bool) The other keys are TextRecommender's.
user: reader                    # (str) Whose long-term vector is learned.
long_term: ini                  # (str) That vector is the GRU's first state (ini), or is joined to its last (con).
reader_dropout_prob: 0.5        # (float) The chance that training hides it.
recency_penalty: False          # (bool) Add TempRec's penalty, which the next three keys steer.
recent_clicks: 3                # (int) How many clicks are recent.
initial_penalty: 0.1            # (float) Where w starts.
clamp_penalty: True             # (bool) Use max(w, 0).
