# Adressa: Gulla et al. 2017. CC BY-NC-SA 4.0.
time_zone: Europe/Oslo
repeats: false
protocols:
  news:
    test_period: 1d
    drop_repeating: true
  # Gong and Zhu 2022: two folds of ten days. They do not say how a fold is split; we test on its last day.
  # For a release without these twenty days, such as one_week, convert leaves out the dates and the folds.
  paper:
    test_start: 2017-01-09T23:00:07Z
    period_end: 2017-01-20T23:00:07Z
    train_period: 9d
    test_period: 1d
    folds: 2
    fold_step: 10d
    cases: last
    candidates: clicked
    drop_repeating: true
