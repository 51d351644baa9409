def write_training_report(*a):
    pass
