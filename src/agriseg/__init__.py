"""agriseg"""
