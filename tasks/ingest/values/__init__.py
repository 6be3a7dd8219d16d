"""From cells to numbers, and from rows to one value for each series and step."""
