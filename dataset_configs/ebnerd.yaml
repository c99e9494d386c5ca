# EB-NeRD: Ekstra Bladet, RecSys Challenge 2024. Its own research licence.
time_zone: UTC  # the clock names no zone, so hours stay as logged
repeats: false
protocols:
  news:
    test_period: 1d
  impression:  # the publisher's split; the last day if only one part was converted
    test_period: 1d
