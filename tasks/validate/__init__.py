"""Stage 2: profiles every cell of every series, and holds the profile to a contract."""
