"""Times and durations are milliseconds."""

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
