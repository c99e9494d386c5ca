time_origin: 0                  # (int) The time, in seconds since 1970, that the columns of times count from.
time_zone: UTC                  # (str) The clock for weekdays, hours and dates, such as Europe/Oslo.
last_dwell_known: False         # (bool) Read the last click's dwell too. Only if it was measured, and is not a gap.
