# Your own log, split by --train, --valid and --test. convert drops `impression` if no list is logged.
protocol: given
protocols:
  given:
    candidates: clicked  # every article in any of the parts, as is customary
  impression: {}
