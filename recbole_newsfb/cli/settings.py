"""Show the settings that a run would have, and where each comes from.

Takes the flags of run_recbole, as in:
  newsfb settings --model=CARTrend --dataset=demo --track=live

Each value comes from one of these, of which a later beats an earlier:
  RecBole, newsfb, dataset, protocol, track, model, loss, given (your files and flags).
"""

import argparse
import re


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.add_argument("--model", "-m", required=True, help="such as CARFeedback, CARTrend or GRU4Rec")
    parser.add_argument("--dataset", "-d", default="demo", help="a folder in data_path (default: demo)")
    parser.add_argument("--config_files", default="", help="YAML files of settings, separated by spaces")
    parser.add_argument("--all", action="store_true", help="also the keys that keep RecBole's general defaults")
    parser.set_defaults(settings=[])


def run(args: argparse.Namespace) -> None:
    from recbole_newsfb.cli.run_recbole import checked_config, parse_settings
    from recbole_newsfb.settings import FIELDS, Derived
    from recbole_newsfb.settings.names import general_keys, model_keys

    config = checked_config(args.model, args.dataset, args.config_files.split(), parse_settings(args.settings))
    origins = config.origins | dict.fromkeys(config.external_config_dict, "given")
    shown = origins.keys() | FIELDS.keys() | (model_keys() - general_keys())
    hidden = {"protocols", *Derived.fields()}
    for_shops = config.for_shops or {}
    for key in sorted(config.final_config_dict.keys() - hidden, key=str.lower):
        if args.all or key in shown:
            about = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", FIELDS[key].about) if key in FIELDS else ""  # without links
            if key in for_shops:
                about = f"Becomes {_spelt(for_shops[key])} if the catalogue turns over slowly. {about}"
            line = f"{key}: {_spelt(config[key])}"
            print(f"{line:40} # {origins.get(key, 'RecBole'):9}{about}".rstrip())


def _spelt(value: object) -> str:
    return "~" if value is None else str(value)
