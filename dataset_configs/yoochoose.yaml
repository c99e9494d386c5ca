# YOOCHOOSE: RecSys Challenge 2015. CC BY-NC-ND 4.0.
time_zone: UTC
repeats: true
protocols:
  news:
    test_period: 1d
  paper:  # Liu and Zheng 2020, by the customary recipe
    test_period: 1d
    split_by: end
    min_item_clicks: 5
    drop_unseen: true
    train_fraction: 0.25  # "1/4". For "1/64", run with --train_fraction=0.015625
    cases: all
    candidates: clicked
