# The built-in simulator. Its data is made up: it shows that things run, never how well.
time_zone: UTC
repeats: false
protocols:
  news:
    test_period: 1d
  impression:
    test_period: 1d
