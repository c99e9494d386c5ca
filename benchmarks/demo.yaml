# What `make demo` runs. The data is made up, and is written on first use.
title: Demo on made-up data
dataset: demo
seeds: 3
learning_rate: 0.01
train_batch_size: 512
epochs: 15
stopping_step: 1
models: [Pop, STAMP, CARFeedback]
