window: 1h                      # (str) How far back clicks count.
click_memory: 2097152           # (int) The most clicks that the window can hold.
needs_protocol: True            # (bool) It needs everyone's clicks in time order, which RecBole's splits lack.
