"""From cells to times, and from times to positions on a grid."""
