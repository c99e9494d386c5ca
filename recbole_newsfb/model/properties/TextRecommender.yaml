embedding_size: 64              # (int) Size of article and reader vectors.
word_size: ~                    # (int) Size of word vectors. ~ is that of the dataset's own, or else embedding_size.
word_attention_size: ~          # (int) Hidden size of the poolings within an article. ~ is embedding_size.
attention_size: 32              # (int) Hidden size of the attention over clicks.
category_size: 16               # (int) Size of a category's or a subcategory's embedding.
learning_rate: 0.003            # (float) Adam's.
dropout_prob: 0.2               # (float) Dropout within the news encoder.
use_titles: True                # (bool) Read titles.
use_abstracts: False            # (bool) Read abstracts.
use_categories: False           # (bool) Read categories and subcategories.
use_entities: False             # (bool) Read entities.
use_vectors: True               # (bool) Read the dataset's content vectors. If False, only of articles without words.
use_similarity: True            # (bool) With pretrained vectors, start from their similarity.
use_ids: False                  # (bool) Give every article an id embedding, not only those without words or vector.
read_words: ~                   # (bool) Read text word by word. ~ does so unless a language model reads it.
language_model: ~               # (str) The name or folder of a transformer, which reads the text and is fine-tuned.
language_model_rate: 0.00002    # (float) Its learning rate.
history: reader                 # (str) reader (across sessions, where there are reader ids) or session.
MAX_ITEM_LIST_LENGTH: 50        # (int) The latest clicks that are read.
loss_type: CE                   # (str) CE (softmax over the catalogue), NCE (over a click and its negatives) or BCE.
protocols:
  impression:
    loss_type: NCE              # (str) One click against negative_count (4) articles skipped beside it.
