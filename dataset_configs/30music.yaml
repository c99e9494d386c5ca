# 30Music: Turrin et al. 2015.
time_zone: UTC
repeats: true
protocols:
  news:
    test_period: 1d
  paper:  # Liu and Zheng 2020 do not state their filters; these are YOOCHOOSE's customary ones
    test_period: 1d
    split_by: end
    min_item_clicks: 5
    drop_unseen: true
    cases: all
    candidates: clicked
