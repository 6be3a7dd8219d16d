"""What every network shares: windows, scaling, losses and the trainer."""
