needs_protocol: True            # (bool) RecBole's splits give sessions only to models that learn.
