loss_type: NCE                  # (str) A softmax over the catalogue would score every pair of request and article.
negatives: skipped              # (str) Their source: skipped (else window), window or uniform.
protocols:
  recbole:
    loss_type: CE               # (str) RecBole's own splits have no negatives.
