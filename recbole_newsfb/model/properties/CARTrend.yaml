# ~ follows the data: see docs/cartrend.md.
hidden_size: ~                  # (int) Width of the ranker's first layer.
shortlist_size: 256             # (int) Articles ranked for each request.
rivals: 39                      # (int) Negatives that each training example samples from its shortlist.
max_examples: ~                 # (int) Training examples kept, at 4 to 9 KB each.
max_clicks: 3000000             # (int) Only so many of the latest training clicks are counted and learned from.
average_steps: 200              # (int) Ranking uses the mean weights of about this many last steps.
click_memory: 1048576           # (int) The latest clicks kept for transitions and readers' histories.
rehearsals: ~                   # (int) Earlier clicks that the taste embeddings learn again after each new one.
linear_start: ~                 # (bool) The network corrects a linear model that is fitted first.
linear_unseen: ~                # (bool) A linear model orders the articles that have no click yet.
learn_unclicked: ~              # (bool) Also learn from lists without a click, and count all that was shown.
click_clock: ~                  # (bool) Count time in clicks, a second for each, without publish or reading times.
without: []                     # (list) Inputs to leave out: popularity, context, transitions, reader, age,
                                #        category, feedback, content, taste, session.
features: ~                     # (list) The features to read, by name. An export lists its own here.
learn_content: ~                # (bool) Also learn a match between the session and the candidate's content.
luck_penalty: ~                 # (float) L2 penalty on the random effects that unseen articles get in training.
learner: muon                   # (str)
learning_rate: 0.005            # (float)
train_batch_size: 256           # (int)
epochs: 1                       # (int)
lr_schedule: constant           # (str) Its own average of the weights steadies it.
catch_up_epochs: 1              # (int) Over all the training period, with examples drawn afresh.
update_period: ~                # (str) Its counts follow the stream, so its weights need not.
needs_protocol: True            # (bool) It needs everyone's clicks in time order, which RecBole's splits lack.
train_neg_sample_args: ~        # (dict) Unused: the loss is a softmax over the shortlist.
# CARFeedback's keys, for the view of the session.
embedding_size: 16              # (int)
content_embedding_size: 16      # (int)
time_embedding_size: 8          # (int)
use_ids: False                  # (bool) Ids would learn the training days' favourites, which the counts know better.
use_reading_time: True          # (bool)
use_click_time: ~               # (bool)
use_publish_time: False         # (bool) The ranker has the article's age instead.
use_negative_loss: False        # (bool) The ranker has counts of skips instead.
use_context: False              # (bool) The ranker has the context itself.
output_layers: True             # (bool)
dropout_prob: 0.0               # (float)
id_dropout_prob: 0.0            # (float)
