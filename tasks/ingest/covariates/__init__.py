"""Static, past and known-future covariates: from the table itself, from joined files and from holidays."""
