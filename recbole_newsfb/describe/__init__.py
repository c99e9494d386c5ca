"""What a converted dataset holds, as statistics, text and plots. Needs register() first."""
