"""What users have told the site, as kernels read it. `view.Folksonomy` shows it to Python."""
