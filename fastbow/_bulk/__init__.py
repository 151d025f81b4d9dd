"""Jobs over whole files, which the command and `fastbow.dask` share."""
