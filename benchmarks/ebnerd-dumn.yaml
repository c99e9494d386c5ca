# The main table of Bian et al., RecSys 2021, moved to news. First: newsfb convert ebnerd PATH
# The paper's data is a log of adverts and a private one, so its figures do not apply. Long and short reads stand in
# for its likes and dislikes. Its measure is pooledauc.
title: DUMN on EB-NeRD
dataset: ebnerd
protocol: impression
fixed_history: false  # the publisher's histories hold no unclicks
seeds: 3
compare: [pooledauc, impressionauc]
models: [WideDeep, PNN, DeepFM, AutoInt, DIN, DIEN, DUMN]
