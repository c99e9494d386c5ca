# Keys that RecBole's code reads, beyond those of its YAML files. A test compares this with RecBole's source.

# Read by its data, trainer or evaluator code, for any model.
general: [
  model, dataset, nproc, world_size, ip, port, offset, local_rank, single_spec, encoding, eval_type, tail_ratio,
  valid_neg_sample_args, test_neg_sample_args, reg_weight, save_step, m_step, warm_up_step, n_enc_epochs, n_dec_epochs,
  train_rec_step, train_kg_step, kge_interval, mask_ratio, ft_ratio, eta, beta,
  CROP_ITEM_SEQ, CROP_ITEM_SEQ_LEN, INVERSE_ITEM_SEQ, REORDER_ITEM_SEQ, MASK_INDEX, MASK_ITEM_SEQ, NEG_ITEMS, POS_ITEMS,
  convert_token_to_onehot, token_num_threshold, lgb_num_boost_round, lgb_params, xgb_early_stopping_rounds,
  xgb_model, xgb_nthread, xgb_num_boost_round, xgb_params, xgb_silent, xgb_verbose_eval,
]

# Read by one class, whose YAML lacks them.
models:
  ContextRecommender: [double_tower, embedding_size]
  AutoInt: [has_residual]
  DiffRec: [norm]
  FEARec: [contrast, sim, tau, use_filter]
  KD_DAGFM: [cin, feature_num]
