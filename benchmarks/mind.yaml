# The usual table of MIND (Wu et al., ACL 2020), with the dev set as the test. Run it on a GPU. First:
#   newsfb convert mind MINDsmall_train.zip MINDsmall_dev.zip --word-vectors glove.840B.300d.zip
# The first two keys of `usual` leave each model its paper's: words start from GloVe, and none starts from similarity.
title: News recommenders on MIND
dataset: mind
protocol: impression
seeds: 3
compare: [impressionauc]
columns: [impressionauc, impressionmrr, ndcg@5, ndcg@10]
models:
  - Pop
  - ContentMean
  - NAML: &usual
      use_vectors: false
      use_similarity: false
      embedding_size: 400
      word_attention_size: 200
      attention_size: 200
      category_size: 100
      learning_rate: 0.0001
      lr_schedule: constant
      train_batch_size: 64
      stopping_step: 1
  - NPA: {<<: *usual, reader_size: 50}
  - LSTUR: {<<: *usual, embedding_size: 300}
  - NRMS: {<<: *usual, embedding_size: 256, n_heads: 16}
  - TempRec: {<<: *usual, n_heads: 20}
  - {model: LSTUR, label: TempRec on LSTUR, <<: *usual, embedding_size: 300, recency_penalty: true}
  - MINER: {<<: *usual, embedding_size: 768, language_model: google-bert/bert-base-uncased}
  - CARFeedback
  - CARTrend
