"""CAR

Reference: Shansan Gong and Kenny Q. Zhu, "Positive, Negative and Neutral: Modeling Implicit Feedback in
Session-based News Recommendation", SIGIR 2022.
"""

from .carfeedback import CARFeedback


class CAR(CARFeedback):
    """The paper's base model: content-aware attention alone. Its YAML turns every kind of feedback off."""
