"""One file for each model and one YAML in properties/, laid out and named as in RecBole."""
