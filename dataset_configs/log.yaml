# Your own log. convert sets the time zone from --time-zone, and drops `impression` if no list is logged.
time_zone: UTC
repeats: false
protocols:  # the last tenth of the log is the test
  news: {}
  impression: {}
