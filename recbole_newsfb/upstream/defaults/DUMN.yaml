negative_count: 4               # (int) About how many unclicked rows each click has. It sets the output's first bias.
