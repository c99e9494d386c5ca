# MIND: Wu et al. 2020. Microsoft Research licence.
# A session is the clicks of one impression. The publisher shuffled each list, so their order is arbitrary.
time_zone: UTC  # the clock names no zone, so hours stay as logged
repeats: false
protocols:
  news:
    test_period: 1d
  paper:  # Gong and Zhu 2022: train and dev together, the last day as the test
    test_period: 1d
    cases: last
    candidates: clicked_or_new
  impression:  # the publisher's split; the last day if only one part was converted
    test_period: 1d
