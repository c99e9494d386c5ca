half_life: 30min                # (str) The age at which a transition counts half. ~ is no decay.
decay_floor: 0.001              # (float) The least that a transition counts, however old.
for_shops: {half_life: ~}       # where the catalogue turns over slowly
