history: reader                 # (str) reader (across sessions, where there are reader ids) or session.
MAX_ITEM_LIST_LENGTH: 50        # (int) The latest clicks that are averaged.
needs_protocol: True            # (bool) RecBole gives a model that does not learn no lists of clicks.
