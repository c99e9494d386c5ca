embedding_size: 64              # (int) Size of the id embeddings and the attention layers. The paper has 250.
content_embedding_size: 32      # (int) Size of the learned category and length vectors.
time_embedding_size: 16         # (int) Size of a calendar or reading-time row. The paper has 64.
use_ids: True                   # (bool) Give each article an embedding of its own, beside its content.
use_similarity: True            # (bool) With the dataset's own content vectors, start from their similarity.
use_reading_time: True          # (bool) Positive feedback: how long each article was read.
use_click_time: True            # (bool) Neutral feedback: the weekday and hour of each click.
use_publish_time: True          # (bool) Neutral feedback: when each article was published.
use_article_age: True           # (bool) With it, freshness is on wherever articles can be dated. Not in the paper.
freshness: ~                    # (bool) True or False overrides that.
use_negative_loss: True         # (bool) Negative feedback: push away the articles passed over.
negative_weight: 0.01           # (float) The weight of the negative loss.
negative_count: 20              # (int) Negatives for each example.
negatives: skipped              # (str) Their source: skipped (else window), window or uniform.
softmax_samples: 128            # (int) Few, as freshness is computed for each of them.
output_layers: True             # (bool) Pass both summaries through a tanh layer.
dropout_prob: 0.3               # (float) Dropout on the clicked articles' vectors.
id_dropout_prob: 0.0            # (float) The chance that training hides any article's id, however old.
learning_rate: 0.004            # (float) It falls to 0 within each epoch.
protocols:
  impression:
    use_context: False          # (bool) With it, the negative loss lowers all scores where readers click most.
signals:
  content:
    protocols:
      impression:
        loss_type: NCE          # (str) One click against articles skipped beside it, as for NRMS.
        negative_count: 4       # (int)
        use_context: False      # (bool)
