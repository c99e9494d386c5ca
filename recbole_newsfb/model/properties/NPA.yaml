user: reader                    # (str) Whose vector asks the attentions. The other keys are TextRecommender's.
reader_size: 16                 # (int) Its size. The paper has 50.
read_words: True                # (bool) Also beside a language model, since the attention over words is NPA's own.
