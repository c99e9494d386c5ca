# Globo (G1): Moreira et al. 2018 and 2019. Academic use only.
time_zone: America/Sao_Paulo
repeats: false
protocols:
  news:
    test_period: 1d
    false_gap: 30s  # the stamp on the last click of a visit, however much later it came
  paper:  # Gong and Zhu 2022: four folds of three training days and one test day
    test_start: 2017-10-04T02:37:03Z
    period_end: 2017-10-17T03:36:19Z
    train_period: 3d
    test_period: 1d
    folds: 4
    fold_step: 4d
    cases: last
    candidates: clicked
