sluice_add_subfolders()
