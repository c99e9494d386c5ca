recent_clicks: 3                # (int) The paper's K. The other keys are NRMS's.
initial_penalty: 0.1            # (float) Where w starts. A clamped w that reaches 0 stays there.
clamp_penalty: True             # (bool) Use max(w, 0). If False, recent clicks may also attract.
