"""From one YAML file to a table of results: plan, tune, run, compare and report."""
