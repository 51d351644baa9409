"""From an orthomosaic to a class map, figures per plot and a prescription."""
