"""The recorded runs that chapters quote."""
