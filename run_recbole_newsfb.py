"""The run_recbole command, from a checkout."""

from recbole_newsfb.cli.run_recbole import main

if __name__ == "__main__":
    main()
