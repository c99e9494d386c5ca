"""What a converted dataset holds, as figures, text and plots. Needs register() first."""
