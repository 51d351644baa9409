"""Leaves followed through time: series, growth rates, logistic fits and treatments compared."""
