# What RecBole's models need in order to do our task. docs/zoo.md explains it.
#   settings    defaults under a protocol; the user's own still win
#   package     must be installed
#   features    the setting that gets the articles' categories
#   all_features  it reads whatever columns the .item and .user files have
#   cell_bytes  memory for each cell of the articles x articles matrix
#   lacks       what no protocol can give it

# Sequential
BERT4Rec: {settings: {transform: ~}}  # its masks are drawn in host/adapters.py
DIEN: {all_features: True}
DIN: {all_features: True, settings: {context_size: 8}}
FDSA: {features: selected_features}
GRU4RecF: {features: selected_features}
GRU4RecKG: &graph {lacks: a knowledge graph}
KSR: *graph
S3Rec: {features: item_attribute, settings: {train_stage: all, pretrain_epochs: 3}}
SASRecF: {features: selected_features}
# From RecBole's small starting weights, these two crawl for many epochs at the usual rate.
SRGNN: {settings: {learning_rate: 0.01, weight_decay: 1.0e-5}}
STAMP: {settings: {learning_rate: 0.02, weight_decay: 1.0e-5}}

# General: autoencoders and others that learn from a user's whole row
CDAE: &rows {settings: {batches: users, train_batch_size: 256, pairs_per_user: 100}}
DiffRec: *rows
ENMF: *rows
LDiffRec: *rows
MacridVAE: *rows
MultiDAE: *rows
MultiVAE: *rows
RaCT: {settings: {batches: users, train_batch_size: 256, pairs_per_user: 100, train_stage: all, pretrain_epochs: 30}}
RecVAE: *rows

# General: those that pad every user's history to the longest
DMF: {cell_bytes: 6, settings: {pairs_per_user: 100}}
FISM: &history {settings: {pairs_per_user: 100}}
NAIS: *history
SimpleX: {settings: {pairs_per_user: 50}}

# General: the rest
ADMMSLIM: {cell_bytes: 48}
AsymKNN: {cell_bytes: 16}
EASE: {cell_bytes: 32}
NCEPLRec: {settings: {epochs: 1, pairs_per_user: 100}}  # it is solved as it is built, but does not say so
NCL: {package: faiss}
NNCF: {cell_bytes: 1}

# Context-aware
KD_DAGFM: {settings: {phase: all, pretrain_epochs: 3}}
