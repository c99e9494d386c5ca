use_reading_time: False         # (bool) The other keys are CARFeedback's.
use_click_time: False           # (bool)
use_publish_time: False         # (bool)
use_negative_loss: False        # (bool)
use_context: False              # (bool)
negative_count: 0               # (int)
